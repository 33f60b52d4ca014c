// Short names for the types that are generated from the server's OpenAPI document.

import type { components, paths } from "../openapi/types.ts";

export type Schemas = components["schemas"];
export type Path = keyof paths;

/** The JSON of a successful response. */
export type Success<P extends Path, Method extends "get" | "post"> = paths[P][Method] extends {
  responses: { "2XX": Json<infer Body> };
}
  ? Body
  : never;

/** The arguments that follow a POST's path: its JSON body, if it takes one. */
export type PostArguments<P extends Path> = paths[P]["post"] extends {
  requestBody: Json<infer Body>;
}
  ? [body: Body]
  : [];

type Json<Body> = { content: { "application/json": Body } };
