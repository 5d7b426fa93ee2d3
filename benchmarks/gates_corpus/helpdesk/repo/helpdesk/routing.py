import re

TEAMS = {
    "billing": {"invoice", "charged", "refund"},
    "shipping": {"parcel", "delivery", "courier"},
    "accounts": {"password", "login", "username"},
}


def route(message):
    words = set(re.findall("[a-z]+", message))
    for team, keywords in TEAMS.items():
        if words & keywords:
            return team
    return "general"
