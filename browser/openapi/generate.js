// Prints TypeScript types for the routes that our scripts call. Its argument is an OpenAPI file.

import { readFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const CALLED = /^\/(api|demo)\/|^\/v1\/auth\/(session$|(sign-in\/)?passkey)/;

const document = JSON.parse(readFileSync(process.argv[2], "utf8"));
const paths = Object.entries(document.paths).filter(([path]) => CALLED.test(path));
const types = await openapiTS(
  { ...document, paths: Object.fromEntries(paths) },
  { emptyObjectsUnknown: true },
);
process.stdout.write(astToString(types));
