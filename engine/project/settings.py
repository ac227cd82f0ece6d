"""`gatepost.yml`: who the team is, and the parameters that its pipelines share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gatepost.engine.config.fields import (
    Address,
    Definition,
    Duration,
    Names,
    Text,
    Zone,
    check_address,
    is_channel,
    parse_duration,
)
from gatepost.engine.config.messages import Place, invalid
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.project.escalation import Escalation

SETTINGS_FILE = "gatepost.yml"


def _channel(name: str) -> str:
    if not is_channel(name):
        raise ValueError('write a channel as "#name" in quotes, or by its id, such as C0123ABCD.')
    return name


def _address_or_always(text: str) -> str:
    return text if text == "always" else check_address(text)


def _parameter_name(name: str) -> str:
    if name == "date":
        raise ValueError("$date is the run's date already. Choose another name.")
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f'"{name}" cannot be a parameter. Use letters, digits and underscores.')
    return name


ParameterName = Annotated[str, AfterValidator(_parameter_name)]
ParameterTexts = dict[ParameterName, Text]


class Member(Definition):
    """Somebody who may look, run, approve and release."""

    email: Annotated[Text, AfterValidator(_address_or_always)] | None = Field(
        None, description="The address. Or `always`, with `address`, to get mail as well as Slack."
    )
    address: Address | None = Field(None, description="The address, beside `email: always`.")
    slack: Text | None = Field(None, description="The Slack member id. Default: found by email.")
    role: Literal["member", "admin"] = Field("member", description="Admins may loosen controls.")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.always_email != bool(self.address):
            raise ValueError(
                "write `email: lead@example.com`, or for mail as well as Slack, "
                "`email: always` with `address: lead@example.com`."
            )
        return self

    @property
    def always_email(self) -> bool:
        return self.email == "always"

    @property
    def mailbox(self) -> str | None:
        return self.address or self.email


class Settings(Definition):
    """The project."""

    name: Text = Field("Gatepost", description="The name that notices give.")
    timezone: Zone = Field("UTC", description="For schedules, deadlines and times in notices.")
    channel: Annotated[Text, AfterValidator(_channel)] | None = Field(
        None, description="The default for every `notify`."
    )
    members: dict[Text, Member] = Field({}, description="The team, by name.")
    groups: dict[Text, Names] = Field(
        {}, description="Members and other groups under one name, usable wherever a member is."
    )
    escalate: tuple[Escalation, ...] = Field(
        (), description="Whom to tell, and when, of what stays in `attention`."
    )
    parameters: ParameterTexts = Field({}, description="Numbers, text or dates, used as `$name`.")
    environments: dict[Text, ParameterTexts] = Field(
        {}, description="Other values of the parameters, chosen with `--env` or `GATEPOST_ENV`."
    )
    fallback_after: Duration = Field(
        parse_duration("2m"), description="How long Slack is tried before email is sent."
    )
    spark_folder: Text | None = Field(
        None, description="Snapshots for Spark, at one path on all machines. Default: in the state."
    )
    retention: Duration = Field(
        parse_duration("30d"), description="How long the data of ended runs is kept."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        found: list[tuple[Place, str]] = [
            (("environments", env, name), f'"{name}" is not under `parameters`. {hint}')
            for env, values in self.environments.items()
            for name in values
            if name not in self.parameters and (hint := suggestion(name, self.parameters))
        ]
        found += [
            (
                ("escalate", index, "notify"),
                f'"{name}" is not a member. {suggestion(name, self.names)}',
            )
            for index, step in enumerate(self.escalate)
            for name in step.notify or ()
            if not (is_channel(name) or name in self.names)
        ]
        owners: dict[str, str] = {}
        for name, member in self.members.items():
            if is_channel(name):
                found.append((("members", name), f'"{name}" reads as a channel. Rename it.'))
            # One person under two names could make up a quorum alone.
            for identity in filter(None, (member.slack, member.mailbox)):
                if (owner := owners.setdefault(identity.lower(), name)) != name:
                    found.append((("members", name), f"{identity} belongs to {owner} already."))
        if found := [*found, *self._group_complaints()]:
            raise invalid(found)
        return self

    def _group_complaints(self) -> Iterator[tuple[Place, str]]:
        for group, names in self.groups.items():
            if is_channel(group) or group in self.members:
                what = "is a member already" if group in self.members else "reads as a channel"
                yield ("groups", group), f'"{group}" {what}. Rename the group.'
            for name in names:
                if name not in self.names:
                    hint = suggestion(name, self.names)
                    yield ("groups", group), f'"{name}" is not under `members`. {hint}'
            if not self.expanded([group]):
                yield ("groups", group), f'"{group}" has no member in it. List one.'

    @property
    def names(self) -> list[str]:
        """The names of the members and the groups."""
        return [*self.members, *self.groups]

    def expanded(self, names: Iterable[str]) -> list[str]:
        """Returns the names with each group's members in its place, each once."""
        seen: dict[str, None] = {}
        waiting = list(names)[::-1]
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen[name] = None
                waiting += self.groups.get(name, ())[::-1]
        return [name for name in seen if name not in self.groups]

    def let_in(self, lists: Iterable[Iterable[str]]) -> list[str]:
        """Returns the members who are admins, or whom each of these `access` lists names."""
        allowed = set(self.members).intersection(*map(self.expanded, lists)) | {*self.admins}
        return [name for name in self.members if name in allowed]

    @property
    def admins(self) -> list[str]:
        return [name for name, member in self.members.items() if member.role == "admin"]

    @property
    def is_terminal_only(self) -> bool:
        """Whether it has no channel, and no member with an address or a Slack id."""
        return not (self.channel or any(m.slack or m.mailbox for m in self.members.values()))

    @property
    def responsible(self) -> list[str]:
        """The members who hear of a problem when nobody is named."""
        return self.admins or list(self.members)

    def parameter_texts(
        self, env: str | None, overrides: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Returns each parameter's value: from `--set`, else the environment, else the project."""
        if env and env not in self.environments:
            raise Refused(f'There is no environment "{env}". {suggestion(env, self.environments)}')
        for name in overrides or {}:
            if name not in self.parameters:
                raise Refused(
                    f'There is no parameter "{name}". {suggestion(name, self.parameters)}'
                )
        return {**self.parameters, **self.environments.get(env or "", {}), **(overrides or {})}

    def with_parameter(self, name: str, value: str, env: str) -> Self:
        if not env:
            return self.model_copy(update={"parameters": self.parameters | {name: value}})
        environments = self.environments | {env: self.environments[env] | {name: value}}
        return self.model_copy(update={"environments": environments})
