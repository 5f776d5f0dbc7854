import { z } from "zod";
import { isLive, type Run } from "../../model/run.ts";
import { assertQuestionIsOpen, type TypedInput } from "../../model/typed_input.ts";
import { HttpError } from "../http_error.ts";
import type { ChannelResult } from "../input/input_channel.ts";
import type { InputRouter } from "../input/input_router.ts";
import {
  INPUT_ACKNOWLEDGEMENT_SCHEMA,
  INPUT_REPLY_SCHEMA,
  INPUT_REQUEST_SCHEMA,
  INPUT_STREAM_REQUEST_SCHEMA,
} from "../input/input_schemas.ts";
import type { RegistryContext } from "../registry_context.ts";
import { defineRoute, type Route } from "../route.ts";
import { isLeaseHolder } from "../run_updates.ts";

function requireInputRouter({ inputRouter }: RegistryContext): InputRouter {
  if (inputRouter) return inputRouter;
  throw new HttpError(403, 'the registry does not allow input; start it with "runwatch serve --allow-input"');
}

function assertLeaseHolder(run: Run, holder: string): void {
  if (!isLeaseHolder(run, holder)) throw new HttpError(403, "only the session's lease holder can receive its input");
}

async function deliverInput(registry: RegistryContext, run: Run, input: TypedInput): Promise<ChannelResult> {
  if (!run.local && !run.inputChannel) {
    throw new HttpError(
      403,
      'the run does not accept input; start it with "runwatch run --allow-input" and a terminal',
    );
  }
  if (!isLive(run.state.status)) throw new HttpError(409, `Cannot send input: the run is ${run.state.status}.`);
  // The supervisor checks this again as it types, except that of release 0.1.0, which reports no questions.
  assertQuestionIsOpen(input, run.activity);
  if (!run.local) return await registry.inputRouter!.sendInput(run, input);
  return { offset: await registry.localRuns!.sendInput(run, input) };
}

/** The route that types into a run, and those by which a forwarding supervisor receives the input. */
export const INPUT_ROUTES: Route[] = [
  defineRoute({
    method: "POST",
    path: "/agents/sessions/:id/input",
    summary: "Type into a run, at most once. The body is never stored or logged",
    body: INPUT_REQUEST_SCHEMA,
    reply: INPUT_REPLY_SCHEMA,
    authorizeRequest(registry, principal) {
      requireInputRouter(registry);
      if (principal.input) return;
      throw new HttpError(403, 'the token has no input permission; create one with "runwatch token create --input"');
    },
    async handleRequest({ registry, principal, run, body }) {
      const { failure, error, offset, activitySince } = await deliverInput(registry, run, {
        text: body.text ?? undefined,
        keys: body.keys ?? undefined,
        appendEnter: body.appendEnter ?? undefined,
        questionSince: body.questionSince ? Date.parse(body.questionSince) : undefined,
      });
      if (error) throw new HttpError(409, error);
      if (failure === "unreachable") {
        throw new HttpError(409, "Cannot send input: the run's machine is not connected to the registry.");
      }
      // An error response would invite a retry of input that has been typed.
      await registry.inputAudit.recordInput(run, principal).catch(registry.logError);
      if (failure) throw new HttpError(504, "The run did not acknowledge the input, which may have been typed.");
      return { offset: offset!, activitySince };
    },
  }),
  defineRoute({
    method: "POST",
    path: "/agents/sessions/:id/input/stream",
    summary: "Opt in to input as a run's lease holder, and receive it as server-sent events",
    body: INPUT_STREAM_REQUEST_SCHEMA,
    reply: "text/event-stream",
    authorizeRequest: requireInputRouter,
    async handleRequest({ registry, principal, run, body }) {
      assertLeaseHolder(run, body.holder);
      const { feeds } = registry.quotas;
      feeds.assertBelowLimit(principal);
      const channel = await registry.inputRouter!.openChannel(run, principal);
      feeds.addUsage(principal, 1);
      channel.cleanup.defer(() => feeds.addUsage(principal, -1));
      return {
        status: 200,
        headers: {
          "Content-Type": "text/event-stream",
          "Cache-Control": "no-store, no-transform",
          "X-Accel-Buffering": "no",
        },
        body: (output) => channel.writeTo(output),
      };
    },
  }),
  defineRoute({
    method: "POST",
    path: "/agents/sessions/:id/input/ack",
    summary: "Report, as a run's lease holder, that an input was typed or refused",
    body: INPUT_ACKNOWLEDGEMENT_SCHEMA,
    reply: z.object({}),
    authorizeRequest: requireInputRouter,
    async handleRequest({ registry, run, body: { holder, channel, n, ...receipt } }) {
      assertLeaseHolder(run, holder);
      // Only the run's own channel is addressed, so a holder cannot acknowledge another run's input.
      if (channel === run.inputChannel) {
        await registry.inputRouter!.sendRequest({ runId: run.id, channel }, { n, receipt });
      }
      return {};
    },
  }),
];
