// Only a handler imports this, so Vite has to supply it while the clock is advancing.
export default "imported";
