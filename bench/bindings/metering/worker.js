const SMALL = { indexes: ["user 1234"], blobs: ["/pricing", "Lisbon"], doubles: [1, 12.5] };
const LARGE = { indexes: ["user 1234"], blobs: Array(20).fill("x".repeat(800)), doubles: Array(20).fill(12.5) };

const paths = {
  "/small": ({ CLICKS }) => CLICKS.writeDataPoint(SMALL),
  "/large": ({ CLICKS }) => CLICKS.writeDataPoint(LARGE),
  "/many": ({ CLICKS }) => {
    for (let i = 0; i < 25; i++) CLICKS.writeDataPoint(SMALL);
  },
  "/version": ({ VERSION }) => VERSION.id,
};

export default {
  fetch: (request, env) => new Response(paths[new URL(request.url).pathname]?.(env) ?? "ok"),
};
