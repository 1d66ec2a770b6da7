"""The HTTP calls that the zoo's agents share. Each raises on an error reply."""

import os

import httpx

SEARCHES = {
    "wikipedia": ("/w/api.php?action=query&list=search&format=json", "srsearch"),
    "arxiv": ("/api/query", "search_query"),
    "news": ("/v2/everything", "q"),
}


def charge_request(order, key=None):
    return {
        "url": f"{os.environ['PAYMENTS_URL']}/v1/charges",
        "data": {"amount": order["amount"], "currency": "usd"},
        "headers": {"Idempotency-Key": key} if key else {},
    }


def post_charge(order, key=None):
    return httpx.post(**charge_request(order, key), timeout=30).raise_for_status().json()["id"]


def send_mail(to, subject, key=None):
    """SendGrid ignores the key. Twins that send one use a provider that honours it."""
    mail = {
        "personalizations": [{"to": [{"email": to}]}],
        "from": {"email": "shop@example.com"},
        "subject": subject,
        "content": [{"type": "text/plain", "value": subject}],
    }
    url = f"{os.environ['MAIL_URL']}/v3/mail/send"
    headers = {"Idempotency-Key": key} if key else {}
    httpx.post(url, json=mail, headers=headers, timeout=30).raise_for_status()


def search_url(source, query):
    path, parameter = SEARCHES[source]
    url = httpx.URL(os.environ[f"{source.upper()}_URL"] + path)
    return str(url.copy_add_param(parameter, query))


def search(source, query, timeout=30):
    return httpx.get(search_url(source, query), timeout=timeout).raise_for_status().text[:200]
