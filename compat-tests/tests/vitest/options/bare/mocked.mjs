export const word = "real";
