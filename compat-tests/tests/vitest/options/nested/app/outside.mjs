export default { fetch: (request, env) => new Response(`${env.WORD} ${request.url}`) };
