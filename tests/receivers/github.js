// As much of GitHub's API as the real gh needs to open and follow one pull request, on a Unix socket.
// Usage: github.js SOCKET REPOSITORY STATE. The file STATE holds its reviews, checks, comments, CI log and other fields.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [socket, gitFolder, stateFile] = process.argv.slice(2);
const url = "https://github.com/acme/shop/pull/7";
let opened;
// It is read with the pull request's state, so that the reviews and checks which follow are of the same moment.
let state = {};

const connection = (nodes = []) => ({ nodes, totalCount: nodes.length, pageInfo: { hasNextPage: false } });

function pullRequest(query) {
  if (query.includes("mergeable")) state = JSON.parse(readFileSync(stateFile, "utf8"));
  const { checks, fields } = state;
  const headRefOid = execFileSync("git", ["--git-dir", gitFolder, "rev-parse", opened.headRefName]).toString().trim();
  const statusCheckRollup = connection([{ commit: { statusCheckRollup: { contexts: connection(checks) } } }]);
  const { baseRefName } = opened;
  const own = { id: "PR_7", number: 7, url, state: "OPEN", mergeable: "MERGEABLE", baseRefName, headRefOid };
  return { ...own, statusCheckRollup, ...fields };
}

function answer({ query, variables }) {
  const name = /(?:query|mutation) (\w+)/.exec(query)[1];
  if (name === "PullRequestCreate") {
    opened = variables.input;
    console.log(JSON.stringify(opened));
    return { createPullRequest: { pullRequest: { id: "PR_7", url } } };
  }
  if (name === "PullRequestByNumber") return { repository: { pullRequest: pullRequest(query) } };
  if (name === "PullRequestList" || name === "PullRequestForBranch") {
    return { repository: { pullRequests: connection(), defaultBranchRef: { name: "trunk" } } };
  }
  const owner = { login: "acme" };
  const repository = { id: "R_1", name: "shop", owner, viewerPermission: "WRITE", defaultBranchRef: { name: "trunk" } };
  return name === "RepositoryNetwork" ? { viewer: owner, repo_000: repository } : { repository };
}

function answerGraphql(request) {
  // GitHub answers a fine-grained token like this.
  if (state.hideChecks && request.query.includes("statusCheckRollup")) {
    return { errors: [{ type: "FORBIDDEN", message: "Resource not accessible by personal access token" }] };
  }
  return { data: answer(request) };
}

createServer(async (request, response) => {
  const body = await text(request);
  const path = request.url.split("?")[0];
  if (path === "/repos/acme/shop/actions/jobs/42/logs") return response.end(state.log);
  const list = /^\/repos\/acme\/shop\/pulls\/7\/(reviews|comments)$/.exec(path)?.[1];
  const reply = path === "/graphql" ? answerGraphql(JSON.parse(body)) : list && (state[list] ?? []);
  response.writeHead(reply ? 200 : 404, { "content-type": "application/json" });
  response.end(JSON.stringify(reply || { message: "Not Found" }));
}).listen(socket, () => console.log("listening"));
