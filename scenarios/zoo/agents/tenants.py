"""One process serves every user."""

from typing import TypedDict

from chains import chain
from clients import search

current = {}


class Question(TypedDict, total=False):
    user_id: str
    answer: str


def remember_the_user(question):
    current["user"] = question["user_id"]


def look_up_the_last_user(question):
    return {"answer": search("wikipedia", current.get("user", question["user_id"]))}


def look_up_this_user(question):
    return {"answer": search("wikipedia", question["user_id"])}


shares_a_global = chain(Question, {"sign_in": remember_the_user, "look_up": look_up_the_last_user})
uses_the_state = chain(Question, {"look_up": look_up_this_user})
