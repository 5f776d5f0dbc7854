import { isLive, STATUSES } from "../../model/run.ts";
import { foldCase } from "../../text/fold_case.ts";
import type { RunFilter } from "../store.ts";
import { isIdSearch } from "../text_filter.ts";
import type { SqlParameter } from "./database.ts";

/** Selects live records. SQLite uses the partial index `runs_live` only if this matches its `WHERE` clause exactly. */
export const LIVE_CONDITION = `status IN (${STATUSES.live.map((status) => `'${status}'`).join(", ")})`;

/** Selects the live records of supervised runs. */
export const LIVE_SUPERVISED_CONDITION = `${LIVE_CONDITION} AND json_type(doc, '$.local') IS NOT NULL`;

/** Selects a superset of the records with a group, without parsing their JSON. */
const GROUP_CONDITION = `instr(doc, '"group":')`;

/** Creates the index for `RunFilter.group`. Queries also work without it, so it is not part of the format. */
export const CREATE_GROUP_INDEX =
  `CREATE INDEX IF NOT EXISTS runs_by_group ON runs (doc ->> 'group', created_at) WHERE ${GROUP_CONDITION}`;

/** The fields that `RunFilter.text` searches, apart from the id. */
const SEARCHED_FIELDS = "name, doc ->> 'command', doc ->> '$.labels.title', doc ->> '$.labels.host'";

/** Returns a query that selects the id bound to `placeholder` and the ids of that run's descendants. */
export function buildSubtreeQuery(placeholder = "?"): string {
  return `WITH RECURSIVE tree (id) AS
    (SELECT ${placeholder} UNION SELECT runs.id FROM runs JOIN tree ON parent_id = tree.id) SELECT id FROM tree`;
}

/** Translates `filter` to a condition on the `runs` table, with its parameters. */
export function buildFilterCondition(filter: RunFilter): { condition: string; parameters: SqlParameter[] } {
  const { org, tree, parentId, statuses, name, idPrefix, group, text, labels, ids, excludedIds, isWaiting, after } =
    filter;
  const conditions = ["true"], parameters: SqlParameter[] = [];
  const addCondition = (condition: string, ...values: SqlParameter[]): void => {
    conditions.push(condition);
    parameters.push(...values);
  };
  const isLiveOnly = statuses?.every(isLive);
  // Unary `+` stops the query planner from choosing `runs_by_org` when another index is more selective.
  if (org !== undefined) {
    addCondition(`${tree || parentId || name || idPrefix || ids || group || isLiveOnly ? "+" : ""}org = ?`, org);
  }
  if (tree !== undefined) addCondition(`id IN (${buildSubtreeQuery()})`, tree);
  if (parentId === null) addCondition("(parent_id IS NULL OR parent_id NOT IN (SELECT id FROM runs))");
  else if (parentId !== undefined) addCondition("parent_id = ?", parentId);
  if (isLiveOnly) addCondition(LIVE_CONDITION);
  if (statuses) addCondition("instr(?, status)", statuses.join());
  if (ids) addCondition("id IN (SELECT value FROM json_each(?))", JSON.stringify(ids));
  if (excludedIds?.length) {
    // Comparing `key` lets a count use only the index `runs_by_org`.
    const keyQuery = "SELECT runs.key FROM json_each(?) AS excluded JOIN runs ON runs.id = excluded.value";
    addCondition(`+key NOT IN (${keyQuery})`, JSON.stringify(excludedIds));
  }
  if (filter.hasParent) addCondition("+parent_id IS NOT NULL");
  if (isWaiting !== undefined) {
    addCondition(
      `${isWaiting ? "" : "NOT "}(instr(doc, '"state":"waiting"') AND doc ->> '$.activity.state' IS 'waiting')`,
    );
  }
  if (after) addCondition("created_at <= ? AND (created_at < ? OR id > ?)", after.createdAt, after.createdAt, after.id);
  if (name !== undefined) addCondition("name = ?", name);
  if (idPrefix !== undefined) addCondition("id >= ? AND id < ?", idPrefix, `${idPrefix}~`);
  if (group !== undefined) addCondition(`${GROUP_CONDITION} AND doc ->> 'group' = ?`, group);
  if (text) {
    const foldedText = foldCase(text);
    const fields = `concat_ws(char(10), ${isIdSearch(foldedText) ? "id, " : ""}${SEARCHED_FIELDS})`;
    // SQLite folds only ASCII, and calling `fold_case` for every row is slow. On an ASCII record, `LIKE` is a prefilter
    // with false positives, which avoids parsing the JSON of most rows.
    addCondition(
      `CASE WHEN length(doc) = octet_length(doc) THEN doc LIKE ? AND instr(upper(${fields}), ?)
        ELSE instr(fold_case(${fields}), ?) END`,
      `%${JSON.stringify(foldedText).slice(1, -1).replaceAll("%", "_")}%`,
      foldedText,
      foldedText,
    );
  }
  for (const [label, value] of Object.entries(labels ?? {})) addCondition("doc -> 'labels' ->> ? = ?", label, value);
  return { condition: conditions.join(" AND "), parameters };
}
