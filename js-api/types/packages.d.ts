// The npm packages behind the Node modules, which bring no types or need Node's own.
declare module "readable-stream/lib/stream.js" {
  const Stream: unknown;
  export default Stream;
}
