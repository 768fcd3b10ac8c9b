// Bundles src/ and prints a JSON object of script name -> source. "main" is the one that goes into the snapshot.
import { build } from "esbuild";

const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["src/main.ts"],
  bundle: true,
  write: false,
  format: "esm",
  target: "esnext",
  external: ["ext:*"],
  legalComments: "none",
});
process.stdout.write(JSON.stringify({ main: outputFiles[0].text }));
