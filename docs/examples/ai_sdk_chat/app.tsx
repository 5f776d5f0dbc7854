import "@runwatch/runwatch/element";
import { useChat } from "@ai-sdk/react";
import { createRoot } from "react-dom/client";
import type { ChatMessage } from "./server.ts";

function Chat({ id, initialMessages }: { id: string; initialMessages: ChatMessage[] }) {
  // After a reload, `resume` replays the latest reply. Its `data-run` part reconnects the element to the run.
  const { messages, sendMessage, status, error } = useChat({ id, messages: initialMessages, resume: true });
  return (
    <>
      {messages.map((message) => (
        <section key={message.id}>
          <h3>{message.role}</h3>
          {message.parts.map((part, index) =>
            part.type === "text" ? <p key={index}>{part.text}</p> : part.type === "data-run" && (
              <run-watch
                key={index}
                relay="/runs"
                session={part.data.session}
              />
            )
          )}
        </section>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form
        action={(form) => void sendMessage({ text: String(form.get("text")) })}
      >
        <input
          name="text"
          aria-label="Message"
          placeholder="ping -c 60 localhost"
          size={50}
          required
        />
        <button
          type="submit"
          disabled={status === "submitted" || status === "streaming"}
        >
          Send
        </button>
      </form>
    </>
  );
}

const id = sessionStorage.chatId ??= crypto.randomUUID();
const initialMessages = await (await fetch(`/api/chat/${id}`)).json();
createRoot(document.querySelector("main")!).render(
  <Chat id={id} initialMessages={initialMessages} />,
);
