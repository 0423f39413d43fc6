// The console's routes. Pages that are rarely opened first are loaded on demand.
import {
  createRootRoute,
  createRoute,
  createRouter,
  lazyRouteComponent,
  Link,
  type RouteComponent,
} from "@tanstack/react-router";
import { SearchX } from "lucide-react";
import { FleetPage } from "./features/agents/FleetPage";
import { ChatPage } from "./features/conversations/ConversationList";
import {
  ChannelPage,
  ConversationRedirect,
  DirectMessagePage,
} from "./features/conversations/ConversationPage";
import { InvitationPage, OidcCallbackPage, SignInPage } from "./features/identity/signInPages";
import { InboxPage } from "./features/inbox/InboxPage";
import { IssuePage } from "./features/issues/IssuePage";
import { IssuesPage } from "./features/issues/IssuesPage";
import { HomePage, WelcomePage } from "./features/onboarding/WelcomePage";
import { ProjectsPage } from "./features/projects/ProjectsPage";
import { TaskPage } from "./features/tasks/TaskPage";
import { TasksPage } from "./features/tasks/TasksPage";
import { WorkersPage } from "./features/workers/WorkersPage";
import { t } from "./i18n";
import { MorePage } from "./shell/navigation";
import { Shell } from "./shell/Shell";
import { buttonClass } from "./ui/Button";
import { EmptyState, ErrorState } from "./ui/states";

const rootRoute = createRootRoute();
const shellRoute = createRoute({ getParentRoute: () => rootRoute, id: "shell", component: Shell });

const pageRoute = <Path extends string>(path: Path, component: RouteComponent) =>
  createRoute({
    getParentRoute: () => shellRoute,
    path,
    component,
    remountDeps: ({ params }) => params,
  });

function NotFound() {
  const homeLink = (
    <Link to="/" className={buttonClass()}>
      {t("Go to the Inbox")}
    </Link>
  );
  return <EmptyState icon={SearchX} title={t("Not found")} action={homeLink} />;
}

const routeTree = rootRoute.addChildren([
  createRoute({ getParentRoute: () => rootRoute, path: "/sign-in", component: SignInPage }),
  createRoute({
    getParentRoute: () => rootRoute,
    path: "/sign-in/oidc",
    component: OidcCallbackPage,
  }),
  createRoute({ getParentRoute: () => rootRoute, path: "/invitation", component: InvitationPage }),
  shellRoute.addChildren([
    pageRoute("/", HomePage),
    pageRoute("/welcome", WelcomePage),
    pageRoute("/inbox", InboxPage),
    pageRoute(
      "/report",
      lazyRouteComponent(() => import("./features/report/ReportPage"), "ReportPage"),
    ),
    pageRoute("/tasks", TasksPage),
    pageRoute("/tasks/$task", TaskPage),
    pageRoute("/issues", IssuesPage),
    pageRoute("/issues/$issue", IssuePage),
    pageRoute("/projects", ProjectsPage),
    pageRoute(
      "/projects/$project",
      lazyRouteComponent(() => import("./features/projects/ProjectPage"), "ProjectPage"),
    ),
    pageRoute(
      "/schedules",
      lazyRouteComponent(() => import("./features/schedules/SchedulesPage"), "SchedulesPage"),
    ),
    pageRoute(
      "/schedules/$schedule",
      lazyRouteComponent(() => import("./features/schedules/SchedulePage"), "SchedulePage"),
    ),
    pageRoute(
      "/triggers/$trigger",
      lazyRouteComponent(() => import("./features/triggers/TriggerPage"), "TriggerPage"),
    ),
    pageRoute("/chat", ChatPage),
    pageRoute("/channels/$name", ChannelPage),
    pageRoute("/dm/$name", DirectMessagePage),
    pageRoute("/conversations/$id", ConversationRedirect),
    pageRoute("/fleet", FleetPage),
    pageRoute(
      "/agents/$agent",
      lazyRouteComponent(() => import("./features/agents/AgentPage"), "AgentPage"),
    ),
    pageRoute(
      "/roles/$role",
      lazyRouteComponent(() => import("./features/roles/RolePage"), "RolePage"),
    ),
    pageRoute("/workers", WorkersPage),
    pageRoute(
      "/workers/$worker",
      lazyRouteComponent(() => import("./features/workers/WorkerPage"), "WorkerPage"),
    ),
    pageRoute(
      "/usage",
      lazyRouteComponent(() => import("./features/spending/UsagePage"), "UsagePage"),
    ),
    pageRoute(
      "/settings",
      lazyRouteComponent(() => import("./features/settings/SettingsPage"), "SettingsPage"),
    ),
    pageRoute("/more", MorePage),
    pageRoute("$", NotFound),
  ]),
]);

export const router = createRouter({
  routeTree,
  // Query string values are plain text, not JSON, because a project may be named 2024.
  parseSearch: (text) => Object.fromEntries(new URLSearchParams(text)),
  stringifySearch: (values) => {
    const text = new URLSearchParams(
      Object.entries(values).filter(([, value]) => value !== undefined),
    ).toString();
    return text && `?${text}`;
  },
  defaultErrorComponent: ({ error }) => (
    <ErrorState error={error as Error} onRetry={() => location.reload()} />
  ),
});

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
