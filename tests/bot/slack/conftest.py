from tests.support.slack.team import either_team, idle_team, team

__all__ = ["either_team", "idle_team", "team"]
