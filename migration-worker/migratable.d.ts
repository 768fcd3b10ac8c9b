/** The same class, which the migration Worker can export and SOLID_WORKERD_HOLD can stop. */
export function migratable<Class extends new (...parameters: never[]) => object>(original: Class): Class;
