// The API's types. `npm run types` generates them from the OpenAPI document before every type
// check, so they are never stale. An operation is identified by its route, such as "POST
// /tasks/{task}/assign".
import type { paths } from "../../generated/openapi";

export type * from "../../generated/openapi";

type Method = "get" | "post" | "put" | "patch" | "delete";

type Operations = {
  [
    Entry in {
      [P in keyof paths]: {
        [M in Method]: P extends `/api/v1${infer Path}`
          ? paths[P][M] extends { responses: unknown }
            ? { route: `${Uppercase<M>} ${Path}`; operation: paths[P][M] }
            : never
          : never;
      }[Method];
    }[keyof paths] as Entry["route"]
  ]: Entry["operation"];
};

type Field<T, Key extends string> = Key extends keyof T
  ? [NonNullable<T[Key]>] extends [never]
    ? unknown
    : NonNullable<T[Key]>
  : unknown;
type JsonContent<T> = Field<Field<T, "content">, "application/json">;

export type Route = keyof Operations;
export type ReadRoute = Extract<Route, `GET ${string}`>;

/** The path, query and body fields in one object, as the server declares them. */
export type Input<R extends Route> = Field<Field<Operations[R], "parameters">, "path"> &
  Field<Field<Operations[R], "parameters">, "query"> &
  JsonContent<Field<Operations[R], "requestBody">> &
  object;

export type Output<R extends Route> = Operations[R] extends { responses: { 200: infer Reply } }
  ? JsonContent<Reply>
  : never;

export interface Page<T> {
  items: T[];
  next_cursor: string | null;
}

export type ListRoute = {
  [R in ReadRoute]: Output<R> extends Page<unknown> ? R : never;
}[ReadRoute];
export type Item<R extends ListRoute> = Output<R> extends Page<infer T> ? T : never;
