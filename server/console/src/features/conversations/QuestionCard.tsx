// The card for answering an agent's question.
import { MessageCircleQuestionMark } from "lucide-react";
import type { ReactNode } from "react";
import { mutateAndRefresh, refreshRoute } from "@/api/cache";
import type { Question } from "@/api/types";
import { t } from "@/i18n";
import { AnswerForm, RequestCard, RequestOutcome } from "./RequestCard";

export function QuestionCard({ question, children }: { question: Question; children: ReactNode }) {
  const { id, state, choices, answered_by } = question;
  const submitAnswer = async (text: string) => {
    const { conversation } = await mutateAndRefresh("POST /questions/{question}/answer", {
      question: id,
      answer: text,
    });
    refreshRoute("GET /conversations/{conversation}/messages", { conversation });
  };
  const summary =
    state === "answered"
      ? t("{name} answered:", { name: answered_by ?? "" })
      : t("No longer needed.");
  return (
    <RequestCard
      name={t("Question")}
      icon={MessageCircleQuestionMark}
      pendingLabel={state === "open" && t("Needs an answer")}
      footer={
        state === "open" ? (
          <AnswerForm choices={choices} onAnswer={submitAnswer} />
        ) : (
          <RequestOutcome
            positive={state === "answered"}
            summary={summary}
            comment={question.answer}
          />
        )
      }
    >
      {children}
    </RequestCard>
  );
}
