"""GitHub's published schemas, from `.ci/install-github`, and an outline of its GraphQL without them."""

import functools
import json
import re

import graphql
from jsonschema import Draft4Validator

from tests.support.repos import PROJECT

TOOLS = PROJECT / ".tools" / "github"
PUBLISHED = TOOLS / "node_modules" / "@octokit"

_OUTLINE = """
type Query { viewer: User, repository(owner: String!, name: String!): Repository }
type Mutation { resolveReviewThread(input: Which!): Changed, unresolveReviewThread(input: Which!): Changed }
input Which { threadId: ID! }
input Order { field: Word, direction: Word }
enum Word { MERGED CLOSED UPDATED_AT DESC }
type Changed { thread: Node }
type User { login: String }
type Repository {
  pullRequest(number: Int!): Node
  pullRequests(states: [Word], first: Int, orderBy: Order): Page
}
type Page { nodes: [Node], pageInfo: Node }
type Node {
  id: ID, number: Int, oid: String, updatedAt: String, headRefOid: String, fullDatabaseId: String
  isCrossRepository: Boolean, isResolved: Boolean, isOutdated: Boolean
  hasNextPage: Boolean, endCursor: String
  mergeCommit: Node, author: User, resolvedBy: User
  reviews(first: Int): Page, comments(first: Int): Page, reviewThreads(first: Int, after: String): Page
}
"""


@functools.cache
def graphql_schema(published):
    text = (PUBLISHED / "graphql-schema" / "schema.graphql").read_text() if published else _OUTLINE
    return graphql.build_schema(text, assume_valid=True, no_location=True)


@functools.cache
def _rest():
    def as_json_schema(node):
        if node.get("nullable") is True and "type" in node:
            node["type"] = [node["type"], "null"]
        return node

    return json.loads(
        (PUBLISHED / "openapi/generated/api.github.com.json").read_text(), object_hook=as_json_schema
    )


def _follow(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], _rest())
    return node


@functools.cache
def _operation(method, path):
    def pattern(template):
        return re.sub(r"\{\w+\}", "[^/]+", template.replace("{path}", ".+"))

    paths = _rest()["paths"]
    found = [name for name in paths if method in paths[name] and re.fullmatch(pattern(name), path)]
    return paths[min(found, key=lambda name: name.count("{"))][method] if found else None


def _unpublished(value, schema):
    """The fields that the schema doesn't name, which JSON Schema alone would let through."""
    schema = _follow(schema)
    parts = [part for key in ("allOf", "oneOf", "anyOf") for part in schema.get(key, [])]
    if parts:
        return set.intersection(*(_unpublished(value, part) for part in parts))
    if isinstance(value, list):
        return {name for item in value for name in _unpublished(item, schema.get("items", {}))}
    known = schema.get("properties", {})
    fields = value.items() if isinstance(value, dict) else ()
    return {
        name for key, item in fields for name in (_unpublished(item, known[key]) if key in known else [key])
    }


def _problems(value, holder, excused=lambda error: False):
    schema = _follow(holder)["content"]["application/json"]["schema"]
    errors = Draft4Validator(schema | {"components": _rest()["components"]}).iter_errors(value)
    return [error.message for error in errors if not excused(error)] + sorted(_unpublished(value, schema))


def _only_partial(error):
    """The loopback's answers hold only the fields that matter."""
    # An outdated comment's `line` is null on GitHub, though its schema says otherwise.
    if error.validator == "required" or (error.instance is None and error.path[-1] == "line"):
        return True
    branches = {}
    for each in error.context:
        branches.setdefault(each.schema_path[0], []).append(_only_partial(each))
    return any(map(all, branches.values()))


def violations(method, path, query, body, status, answer):
    if not (operation := _operation(method.lower(), path)):
        return [f"{method} {path} isn't published"]
    found = sorted(set(query) - {_follow(each)["name"] for each in operation["parameters"]})
    if "requestBody" in operation:
        found += _problems(body, operation["requestBody"])
    if str(status) not in operation["responses"]:
        found.append(f"status {status}")
    elif isinstance(answer, list | dict):
        found += _problems(answer, operation["responses"][str(status)], _only_partial)
    return [f"{method} {path}: {problem}" for problem in found]
