/** The upper bounds of the request duration histogram's buckets, in seconds. */
const BUCKET_BOUNDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, Infinity];

/** The request counts and durations of one route. */
export class RouteMetrics {
  readonly countByStatus = new Map<number, number>();
  readonly countByBucket = BUCKET_BOUNDS.map(() => 0);
  totalSeconds = 0;

  /** Records a response with HTTP `status`. `startTime` is the `performance.now()` at which the request arrived. */
  recordRequest(status: number, startTime: number): void {
    const seconds = (performance.now() - startTime) / 1000;
    this.countByStatus.set(status, (this.countByStatus.get(status) ?? 0) + 1);
    this.countByBucket[BUCKET_BOUNDS.findIndex((bound) => seconds <= bound)]++;
    this.totalSeconds += seconds;
  }
}

/** The metrics of one registry process. No label identifies an org, a run or a credential. */
export class RegistryMetrics {
  appendedEventCount = 0;
  lostRunCount = 0;
  readonly #routesByLabels = new Map<string, RouteMetrics>();

  /** Returns the metrics of the route with `method` and `path`, creating them on the first call. */
  getRouteMetrics(method: string, path: string): RouteMetrics {
    return this.#routesByLabels.getOrInsert(`method="${method}",route="${path}"`, new RouteMetrics());
  }

  /** Renders the metrics in the Prometheus text format. */
  renderMetrics(openStreamCount: number): string {
    const routes = [...this.#routesByLabels].filter(([, { countByStatus }]) => countByStatus.size > 0);
    const requestSamples = routes.flatMap(([labels, { countByStatus }]) =>
      [...countByStatus].map(([status, count]) => `{${labels},status="${status}"} ${count}`)
    );
    const durationSamples = routes.flatMap(([labels, { countByBucket, totalSeconds }]) => {
      let cumulativeCount = 0;
      const bucketSamples = BUCKET_BOUNDS.map((bound, index) =>
        `_bucket{${labels},le="${bound === Infinity ? "+Inf" : bound}"} ${cumulativeCount += countByBucket[index]}`
      );
      return [...bucketSamples, `_sum{${labels}} ${totalSeconds}`, `_count{${labels}} ${cumulativeCount}`];
    });
    const families: Parameters<typeof formatMetricFamily>[] = [
      ["runwatch_requests_total", "counter", "HTTP responses sent.", requestSamples],
      ["runwatch_request_duration_seconds", "histogram", "Time from request to response headers.", durationSamples],
      ["runwatch_events_appended_total", "counter", "Events appended by clients.", [` ${this.appendedEventCount}`]],
      ["runwatch_runs_lost_total", "counter", "Runs marked lost by the reaper.", [` ${this.lostRunCount}`]],
      ["runwatch_open_feeds", "gauge", "Open feeds and downloads.", [` ${openStreamCount}`]],
      ["process_resident_memory_bytes", "gauge", "Resident set size.", [` ${Deno.memoryUsage().rss}`]],
      ["process_start_time_seconds", "gauge", "Process start, in Unix time.", [` ${performance.timeOrigin / 1000}`]],
    ];
    return families.map((family) => formatMetricFamily(...family)).join("");
  }
}

/** Each element of `samples` is the text that follows `name` on a sample line. */
function formatMetricFamily(name: string, type: string, help: string, samples: string[]): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${samples.map((sample) => `${name}${sample}\n`).join("")}`;
}
