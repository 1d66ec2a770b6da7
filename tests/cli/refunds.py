"""A project whose one bug is a double refund, and the changes that people make to it."""

from support import AGENTS

POST = 'httpx.post(URL, json={"order": order_id}).raise_for_status()'
KEY = 'headers={"Idempotency-Key": f"refund-{order_id}"}'
KEYED = POST.replace("}).", "}, " + KEY + ").")
LOOKS_FIRST = f"""if not httpx.get(URL, params={{"order": order_id}}).raise_for_status().json():
        {POST}"""
ROUTE = "POST orders.example.com/refunds"


def write_agent(project, call=POST):
    project.write("agent.py", (AGENTS / "refunder.py").read_text().replace(POST, call))
