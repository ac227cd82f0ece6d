"""The Web API's methods, each as strict as Slack documents it to be."""

import re
import time

from tests.support.slack.screens import View
from tests.support.slack.state import BOT_USER, TEAM, Rejected
from tests.support.slack.validate import Invalid, check_markup, validate

METHODS = {}


def method(name, *scopes):
    def register(function):
        METHODS[name] = (function, scopes)
        return function

    return register


def require(slack, scope):
    if scope not in slack.scopes:
        raise Rejected("missing_scope")


def is_true(value):
    return value in (True, 1, "1", "true")


def check_content(content, longest=40_000):
    if not content.get("text"):
        raise Invalid("notifications and screen readers need a text", "no_text")
    if len(content["text"]) > longest:
        raise Invalid(f"the text is over {longest:,} characters", "msg_too_long")
    check_markup(content["text"])
    if content.get("parse") != "none" or content.get("link_names"):
        raise Invalid("without parse=none, a bare @here in the text would ping")
    if content.get("blocks"):
        validate({"type": "message", "blocks": content["blocks"]})


def pointers(node, types, at=""):
    """Yields the JSON pointer of each part that has one of these types."""
    if isinstance(node, dict) and node.get("type") in types:
        yield f"{at}/type"
    elif isinstance(node, dict | list):
        for key, part in node.items() if isinstance(node, dict) else enumerate(node):
            yield from pointers(part, types, f"{at}/{key}")


def check_types(slack, name, arguments):
    """`blocks.validate` gives its pointers as data, and the other methods within sentences."""
    layout = {key: arguments.get(key) for key in ("blocks", "view")}
    if not (slack.refused_types and (found := list(pointers(layout, slack.refused_types)))):
        return
    if name == "blocks.validate":
        errors = [{"pointer": at, "code": "failed_constraint", "message": "No"} for at in found]
        raise Rejected("invalid_view" if layout["view"] else "invalid_blocks", errors=errors)
    messages = [f"[ERROR] unsupported type [json-pointer:{at}]" for at in found]
    code = "invalid_arguments" if layout["view"] else "invalid_blocks"
    raise Rejected(code, response_metadata={"messages": messages})


def channel_by_id(slack, channel_id, *, joined=True):
    channel = slack.channels.get(channel_id)
    if channel is None or (channel.private and not channel.invited):
        raise Rejected("channel_not_found")
    if joined and not channel.invited:
        raise Rejected("not_in_channel")
    return channel


def destination(slack, address):
    if address in slack.people:
        return slack.people[address].dm
    public = {c.name: c.id for c in slack.channels.values() if not c.private}
    channel = channel_by_id(slack, public.get(address.removeprefix("#"), address))
    if channel.archived:
        raise Rejected("is_archived")
    return channel


def message_at(channel, ts, error):
    if found := [message for message in channel.everything if message.ts == ts]:
        return found[0]
    raise Rejected(error)


def person_by_id(slack, user_id):
    if user_id not in slack.people:
        raise Rejected("user_not_found")
    return slack.people[user_id]


def page(slack, key, items, arguments):
    start = int(arguments.get("cursor") or 0)
    end = start + min(slack.page_size, int(arguments.get("limit", 100)))
    cursor = str(end) if end < len(items) else ""
    more = {"has_more": bool(cursor), "response_metadata": {"next_cursor": cursor}}
    return {key: items[start:end], **more}


@method("auth.test")
def auth_test(slack, arguments):
    identity = {"team": "Example", "team_id": TEAM, "user_id": BOT_USER, "bot_id": "B0GATEPOST"}
    return identity | ({"enterprise_id": slack.grid} if slack.grid else {})


@method("apps.connections.open")
def open_connection(slack, arguments):
    return {"url": f"{slack.url.replace('http', 'ws', 1)}/socket"}


@method("blocks.validate")
def validate_blocks(slack, arguments):
    message = {"type": "message", "blocks": arguments.get("blocks")}
    try:
        validate(arguments.get("view") or message)
    except Invalid as invalid:
        raise Rejected(invalid.code) from invalid
    return {}


@method("chat.postMessage", "chat:write")
def post_message(slack, arguments):
    check_content(arguments)
    if arguments.get("unfurl_links") is not False or arguments.get("unfurl_media") is not False:
        raise Invalid("links would be unfurled")
    channel = destination(slack, arguments["channel"])
    metadata = arguments.get("metadata")
    if metadata and "." in metadata["event_type"]:
        metadata = None
    message = slack.new_message(channel, arguments, metadata=metadata)
    parents = [m for m in channel.messages if m.ts == arguments.get("thread_ts")]
    if parents:
        message.thread_ts = parents[0].ts
        message.broadcast = is_true(arguments.get("reply_broadcast"))
    (parents[0].replies if parents else channel.messages).append(message)
    return {"channel": channel.id, "ts": message.ts}


@method("chat.update", "chat:write")
def update_message(slack, arguments):
    check_content(arguments, longest=4_000)
    channel = channel_by_id(slack, arguments["channel"])
    message = message_at(channel, arguments["ts"], "message_not_found")
    message.fallback, message.blocks = arguments["text"], arguments.get("blocks", [])
    message.metadata = arguments.get("metadata", message.metadata)
    message.edits += 1
    return {"channel": channel.id, "ts": message.ts}


@method("chat.postEphemeral", "chat:write")
def post_ephemeral(slack, arguments):
    check_content(arguments)
    channel = destination(slack, arguments["channel"])
    return {"message_ts": person_by_id(slack, arguments["user"]).whisper(channel, arguments).ts}


def listed(slack, channel, messages, arguments):
    kind = "im" if channel.id.startswith("D") else "groups" if channel.private else "channels"
    require(slack, f"{kind}:history")
    items = []
    for message in messages:
        item = {"type": "message", "ts": message.ts, "user": BOT_USER, "text": message.fallback}
        if message.metadata and is_true(arguments.get("include_all_metadata")):
            item["metadata"] = message.metadata
        elif message.metadata:
            item["metadata"] = {"event_type": message.metadata["event_type"]}
        if float(message.ts) > float(arguments.get("oldest", 0)):
            items.append(item)
    return page(slack, "messages", items, arguments)


@method("conversations.history")
def history(slack, arguments):
    channel = channel_by_id(slack, arguments["channel"])
    return listed(slack, channel, reversed(channel.messages), arguments)


@method("conversations.replies")
def replies(slack, arguments):
    channel = channel_by_id(slack, arguments["channel"])
    parent = message_at(channel, arguments["ts"], "thread_not_found")
    return listed(slack, channel, [parent, *parent.replies], arguments)


def described(slack, channel):
    require(slack, "groups:read" if channel.private else "channels:read")
    return {
        "id": channel.id,
        "name": channel.name,
        "is_private": channel.private,
        "is_member": channel.invited,
        "is_archived": channel.archived,
        "is_ext_shared": channel.shared,
    }


@method("conversations.info")
def channel_info(slack, arguments):
    return {"channel": described(slack, channel_by_id(slack, arguments["channel"], joined=False))}


def channel_list(slack, arguments, wanted):
    types = arguments.get("types", "public_channel").split(",")
    channels = [
        described(slack, channel)
        for channel in slack.channels.values()
        if channel.id.startswith("C")
        and wanted(channel)
        and ("private_channel" if channel.private else "public_channel") in types
        and not (channel.archived and is_true(arguments.get("exclude_archived")))
    ]
    return page(slack, "channels", channels, arguments)


@method("conversations.list")
def visible_channels(slack, arguments):
    return channel_list(slack, arguments, lambda channel: channel.invited or not channel.private)


@method("users.conversations")
def joined_channels(slack, arguments):
    return channel_list(slack, arguments, lambda channel: channel.invited)


@method("conversations.open", "im:write")
def open_direct_message(slack, arguments):
    return {"channel": {"id": person_by_id(slack, arguments["users"]).dm.id}}


@method("users.info", "users:read")
def user_info(slack, arguments):
    person = person_by_id(slack, arguments["user"])
    profile = {"email": person.email} if "users:read.email" in slack.scopes else {}
    traits = {"deleted": person.deleted, "is_restricted": person.guest}
    if person.grid:
        traits["enterprise_user"] = {"enterprise_id": person.grid, "teams": [person.team]}
    else:
        traits["team_id"] = person.team
    return {"user": {"id": person.id, "profile": profile, **traits}}


@method("users.lookupByEmail", "users:read", "users:read.email")
def user_by_email(slack, arguments):
    for person in slack.people.values():
        found = (person.email or "").lower() == arguments["email"].lower()
        ours = person.team == TEAM or (slack.grid and person.grid == slack.grid)
        if found and ours and not person.deleted:
            return user_info(slack, {"user": person.id})
    raise Rejected("users_not_found")


def triggered(slack, arguments):
    ticket = slack.tickets.get(arguments.get("trigger_id"))
    if ticket is None:
        raise Invalid("no such trigger id", "invalid_trigger_id")
    if ticket.uses:
        raise Invalid("a trigger id works once", "exchanged_trigger_id")
    if time.monotonic() - ticket.issued > slack.deadline:
        raise Invalid("the trigger id was used too late", "expired_trigger_id")
    ticket.uses += 1
    return ticket


def check_view(view, kind):
    if view.get("type") != kind:
        raise Invalid(f"the view should be a {kind}", "invalid_arguments")
    validate(view)
    return view


def push(slack, person, body):
    if len(person.modals) == 3:
        raise Invalid("three modals are open already", "push_limit_reached")
    person.modals.append(View(slack.new_id("V"), person.id, check_view(body, "modal")))
    return {"view": person.modals[-1].payload()}


@method("views.open")
def open_view(slack, arguments):
    ticket = triggered(slack, arguments)
    if ticket.screen in ticket.person.modals:
        raise Invalid("from within a modal, use views.push or views.update", "invalid_trigger")
    ticket.person.modals.clear()
    return push(slack, ticket.person, arguments["view"])


@method("views.push")
def push_view(slack, arguments):
    ticket = triggered(slack, arguments)
    if ticket.screen not in ticket.person.modals:
        raise Invalid("views.push needs a click within a modal", "not_found")
    return push(slack, ticket.person, arguments["view"])


@method("views.update")
def update_view(slack, arguments):
    views = (view for p in slack.people.values() for view in (*p.modals, p.home) if view)
    view = next((view for view in views if view.id == arguments.get("view_id")), None)
    if view is None:
        raise Rejected("not_found")
    if arguments.get("hash", view.hash) != view.hash:
        raise Rejected("hash_conflict")
    view.replace(check_view(arguments["view"], view.body["type"]))
    return {"view": view.payload()}


@method("views.publish")
def publish_view(slack, arguments):
    person, body = person_by_id(slack, arguments["user_id"]), check_view(arguments["view"], "home")
    if person.home:
        person.home.replace(body)
    else:
        person.home = View(slack.new_id("V"), person.id, body)
    return {"view": person.home.payload()}


@method("files.getUploadURLExternal", "files:write")
def start_upload(slack, arguments):
    if not int(arguments["length"]):
        raise Invalid("an empty file cannot be uploaded", "invalid_arguments")
    file_id = slack.new_id("F")
    slack.uploads[file_id] = {"name": arguments["filename"], "length": int(arguments["length"])}
    return {"file_id": file_id, "upload_url": f"{slack.url}/upload/{file_id}"}


@method("files.completeUploadExternal", "files:write")
def complete_upload(slack, arguments):
    if not re.fullmatch("[CGDZ][A-Z0-9]{8,}", arguments.get("channel_id", "")):
        raise Invalid("a file needs a channel's id", "invalid_arguments")
    channel = channel_by_id(slack, arguments["channel_id"])
    check_markup(arguments.get("initial_comment", ""))
    for file in arguments["files"]:
        upload = slack.uploads.pop(file["id"])
        if len(upload.get("content", b"")) != upload["length"]:
            raise Invalid("the file is not of the stated length", "file_not_found")
        channel.files[upload["name"]] = upload["content"]
    return {"files": [{"id": file["id"]} for file in arguments["files"]]}


def respond(slack, ticket, content):
    """A post to a response URL."""
    if ticket.expires and slack.clock() > ticket.expires:
        raise Rejected("expired_url")
    check_types(slack, "response_url", content)
    ticket.uses += 1
    if ticket.uses > 5:
        raise Invalid("a response URL works five times", "used_url")
    original, person = ticket.screen, ticket.person
    if original and content.get("delete_original"):
        for shown in (person.whispers, ticket.channel.messages):
            shown[:] = [message for message in shown if message is not original]
        if not content.get("text"):
            return
    check_content(content)
    if original and content.get("replace_original", True):
        original.fallback, original.blocks = content["text"], content.get("blocks", [])
        original.edits += 1
    elif content.get("response_type") == "in_channel":
        ticket.channel.messages.append(slack.new_message(ticket.channel, content))
    else:
        person.whisper(ticket.channel, content).answers = ticket.act
