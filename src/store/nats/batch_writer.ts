import { sleep } from "../../os/timers.ts";
import { RunwatchError } from "../../model/errors.ts";
import { type AppendResult, MAX_PAGE_BYTES } from "../store.ts";
import { type EncodedEvent, MAX_BATCH_EVENTS, type PartReference } from "./batch.ts";
import type { BatchCache } from "./batch_cache.ts";
import { BatchPlanner, type EncodedAppend } from "./batch_planner.ts";
import { deleteLog } from "./delete_log.ts";
import { createUnavailableError } from "./errors.ts";
import type { StreamClient } from "./stream_client.ts";
import { CONTENTION_SUBJECT, getPartSubject } from "./subjects.ts";

/** UTF-16 code units of events per message. At 3 bytes each, these and any header fit the default `max_payload`. */
const MAX_MESSAGE_LENGTH = MAX_PAGE_BYTES / 2;

/** The number of logs whose state a node caches. The next append to an evicted log costs one more read. */
const MAX_CACHED_LOGS = 20_000;

/** The number of compare-and-set conflicts after which an append fails. */
const MAX_CONFLICTS = 50;

type PendingAppend = EncodedAppend & PromiseWithResolvers<AppendResult | undefined>;

interface LogState {
  subject: string;
  /** Undefined before the first read, and after a publish with an unknown outcome. */
  planner?: BatchPlanner;
  queue: PendingAppend[];
  isDraining: boolean;
  conflictCount: number;
  /** Backoff in milliseconds before the next publish, set when another node reports a higher `conflictCount`. */
  backoffMs: number;
}

/** Appends to logs with group commit: each log has one publish in flight, and queued appends share the next batch. */
export class BatchWriter {
  readonly #stream: StreamClient;
  readonly #cache: BatchCache;
  readonly #isCurrentLog: (logSubject: string) => Promise<boolean>;
  readonly #logs = new Map<string, LogState>();

  /** @param isCurrentLog Resolves to whether a run that is not deleted owns `logSubject`. */
  constructor(stream: StreamClient, cache: BatchCache, isCurrentLog: (logSubject: string) => Promise<boolean>) {
    this.#stream = stream;
    this.#cache = cache;
    this.#isCurrentLog = isCurrentLog;
    // A node that publishes continuously would starve one that must first read the last batch, so the starved node
    // broadcasts its conflict count and the others back off.
    stream.connection.subscribe(CONTENTION_SUBJECT, {
      callback: (error, message) => {
        if (error) return;
        const [logSubject, countText] = message.string().split(" ");
        const log = this.#logs.get(logSubject), remoteConflictCount = Number(countText);
        if (log?.isDraining && log.conflictCount < remoteConflictCount) log.backoffMs = 2 * remoteConflictCount;
      },
    });
  }

  /** Stores the events of `append` atomically. Resolves to undefined if the run of `logSubject` was deleted. */
  appendEvents(logSubject: string, append: EncodedAppend): Promise<AppendResult | undefined> {
    if (append.events.length > MAX_BATCH_EVENTS) {
      throw new RunwatchError(
        "usage",
        `Cannot append ${append.events.length} events: the limit is ${MAX_BATCH_EVENTS} per append.`,
      );
    }
    const log = this.#logs.get(logSubject) ?? this.#createLogState(logSubject);
    const pendingAppend = { ...append, ...Promise.withResolvers<AppendResult | undefined>() };
    log.queue.push(pendingAppend);
    if (!log.isDraining) this.#drainQueue(log);
    return pendingAppend.promise;
  }

  #createLogState(subject: string): LogState {
    if (this.#logs.size >= MAX_CACHED_LOGS) {
      for (const log of this.#logs.values()) {
        if (!log.isDraining && this.#logs.size > MAX_CACHED_LOGS * 0.9) this.#logs.delete(log.subject);
      }
    }
    const log: LogState = { subject, queue: [], isDraining: false, conflictCount: 0, backoffMs: 0 };
    this.#logs.set(subject, log);
    return log;
  }

  async #drainQueue(log: LogState): Promise<void> {
    for (log.isDraining = true; log.queue.length > 0;) {
      let eventCount = 0;
      const overflowIndex = log.queue.findIndex(({ events }) => (eventCount += events.length) > MAX_BATCH_EVENTS);
      const appends = log.queue.splice(0, overflowIndex < 0 ? log.queue.length : overflowIndex);
      try {
        const results = await this.#commitBatch(log, appends);
        appends.forEach((append, index) => append.resolve(results?.[index]));
      } catch (error) {
        log.planner = undefined;
        for (const append of [...appends, ...log.queue.splice(0)]) append.reject(error);
      }
      log.conflictCount = 0;
    }
    log.isDraining = false;
  }

  /** Publishes `appends` as one batch, retrying on conflict. Resolves to undefined if the run was deleted. */
  async #commitBatch(log: LogState, appends: EncodedAppend[]): Promise<AppendResult[] | undefined> {
    let published: { eventCount: number; parts: PartReference[] } | undefined;
    for (let isStale = !log.planner; log.conflictCount < MAX_CONFLICTS; isStale = true) {
      if (log.backoffMs > 0) await sleep(log.backoffMs);
      log.backoffMs = 0;
      const planner = log.planner ??= new BatchPlanner();
      const lastBatch = isStale
        ? await this.#cache.fetchLastBatch(log.subject)
        : this.#cache.getLastCachedBatch(log.subject);
      if (isStale || (lastBatch && lastBatch.sequence > planner.lastSequence)) {
        await planner.replayBatches(lastBatch, this.#cache);
      }
      if (planner.lastSequence === 0 && !await this.#isCurrentLog(log.subject)) {
        return published && this.#deleteOrphanedLog(log);
      }

      const { header, events, results } = planner.planBatch(appends, Date.now());
      // With nothing to publish, no compare-and-set validates the plan, so it must be based on the leader's state.
      if (events.length === 0 && isStale) return results;
      if (events.length === 0) continue;
      let inlineLines = events.map((event) => event.line).join("");
      if (inlineLines.length > MAX_MESSAGE_LENGTH) {
        // A conflicting write can only remove events from the plan, so an equal count implies the same events.
        if (published?.eventCount !== events.length) {
          published = { eventCount: events.length, parts: await this.#publishParts(log.subject, events) };
        }
        header.parts = published.parts;
        inlineLines = "";
      }
      const body = `${JSON.stringify(header)}\n${inlineLines}`;
      const sequence = await this.#stream.publish(log.subject, body, planner.lastSequence);
      if (sequence) {
        planner.applyBatch(sequence, header);
        // A deleted log is indistinguishable from a new one, so a first batch can be stored after the run's deletion.
        return header.prev > 0 || await this.#isCurrentLog(log.subject) ? results : this.#deleteOrphanedLog(log);
      }
      if (++log.conflictCount > 1) {
        this.#stream.connection.publish(CONTENTION_SUBJECT, `${log.subject} ${log.conflictCount}`);
      }
    }
    throw createUnavailableError(`an append conflicted with other nodes ${MAX_CONFLICTS} times`);
  }

  async #deleteOrphanedLog(log: LogState): Promise<undefined> {
    log.planner = undefined;
    await deleteLog(this.#stream, this.#cache, log.subject);
  }

  /** Splits `events` into part messages and publishes them. Readers ignore a part until a batch references it. */
  #publishParts(logSubject: string, events: EncodedEvent[]): Promise<PartReference[]> {
    const parts: { lines: string; eventCount: number; outputBytes: number }[] = [];
    for (const { line, outputBytes } of events) {
      if ((parts.at(-1)?.lines.length ?? Infinity) + line.length > MAX_MESSAGE_LENGTH) {
        parts.push({ lines: "", eventCount: 0, outputBytes: 0 });
      }
      const part = parts.at(-1)!;
      part.lines += line;
      part.eventCount++;
      part.outputBytes += outputBytes;
    }
    return Promise.all(parts.map(async ({ lines, eventCount, outputBytes }): Promise<PartReference> => {
      return [(await this.#stream.publish(getPartSubject(logSubject), lines))!, eventCount, outputBytes];
    }));
  }
}
