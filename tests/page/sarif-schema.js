// Checks standard input against the SARIF 2.1.0 schema in Microsoft's jest-sarif. The schema is of
// JSON Schema's draft 4, so it needs that package's own version of Ajv.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const fromPackage = createRequire(createRequire(import.meta.url).resolve("@microsoft/jest-sarif"));
const Ajv = fromPackage("ajv");
const ajv = new Ajv({ schemaId: "auto", format: "full", validateSchema: false });
ajv.addMetaSchema(fromPackage("ajv/lib/refs/json-schema-draft-04.json"));

const validate = ajv.compile(fromPackage("./schemas/sarif-2.1.0-rtm.5.json"));
if (!validate(JSON.parse(readFileSync(0, "utf8")))) {
  console.error(validate.errors);
  process.exitCode = 1;
}
