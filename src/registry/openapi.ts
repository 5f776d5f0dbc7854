import { z } from "zod";
import config from "../../deno.json" with { type: "json" };
import { ERROR_SCHEMA } from "./reply_schemas.ts";
import type { Route } from "./route.ts";

function toJsonSchema(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _dialect, ...jsonSchema } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return jsonSchema;
}

function createJsonContent(schema: z.ZodType, io: "input" | "output"): object {
  return { "application/json": { schema: toJsonSchema(schema, io) } };
}

function createOperation({ path, summary, body, query, reply, status = 200 }: Route): object {
  const queryParameters = Object.entries(query ? toJsonSchema(query, "input").properties! : {});
  const content = typeof reply === "string" ? { [reply]: {} } : createJsonContent(reply, "output");
  return {
    summary,
    parameters: [
      ...path.includes(":id") ? [{ name: "id", in: "path", required: true, schema: { type: "string" } }] : [],
      ...queryParameters.map(([name, schema]) => ({ name, in: "query", schema })),
      { name: "X-Org-Id", in: "header", schema: { type: "string" } },
    ],
    requestBody: body && {
      content: typeof body === "string"
        ? { [body]: {} }
        : createJsonContent("oneOf" in body ? z.union(body.oneOf) : body, "input"),
    },
    responses: { [status]: { description: "Success", content }, default: { $ref: "#/components/responses/Refusal" } },
  };
}

/** Creates the OpenAPI document of `routes` from their request and reply schemas. */
export function createOpenApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    (paths[`/v1${route.path.replace(":id", "{id}")}`] ??= {})[route.method.toLowerCase()] = createOperation(route);
  }
  return {
    openapi: "3.1.0",
    info: {
      title: "runwatch registry",
      version: config.version,
      description: "`/v1/agent` and `/v1/sandbox` are aliases of the path prefixes `/v1/agents` and `/v1/sandboxes`.",
    },
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      responses: { Refusal: { description: "Error", content: createJsonContent(ERROR_SCHEMA, "output") } },
    },
  };
}
