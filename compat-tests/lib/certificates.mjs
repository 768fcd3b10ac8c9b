// Certificates for the TLS servers that tests start.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** Writes `authority.pem` into the project, and returns the `{ key, cert }` that it has issued to "localhost". */
export function certifyLocalhost(project) {
  const certify = (name, more) => {
    const line = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key`;
    execFileSync("openssl", `${line} -out ${name}.pem ${more}`.split(" "), { cwd: project.folder, stdio: "pipe" });
  };
  certify("authority", "-addext basicConstraints=critical,CA:TRUE");
  certify(
    "peer",
    "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost",
  );
  return { key: readFileSync(project.path("peer.key")), cert: readFileSync(project.path("peer.pem")) };
}
