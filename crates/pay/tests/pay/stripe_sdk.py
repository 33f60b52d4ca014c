"""Stripe's own SDK as a second opinion. Reads one job as JSON, and prints the result as JSON."""

import json
import re
import sys

import stripe

job = json.loads(sys.argv[1])
settings = job["settings"]
secret = settings["STRIPE_WEBHOOK_SECRET"]
stripe.enable_telemetry = False
client = stripe.StripeClient(
    settings["STRIPE_SECRET_KEY"], base_addresses={"api": settings["STRIPE_URL"]}
).v1


def sign():
    header = stripe.WebhookSignature.generate_signature_header
    return [header(payload=job["body"], secret=it, timestamp=job["time"]) for it in (secret, "whsec_other")]


def is_parameter(name):
    """Whether the SDK declares a field such as `line_items[0][quantity]`, at every level."""
    kind = stripe.params.checkout.SessionCreateParams
    module = sys.modules[kind.__module__]
    for part in re.findall(r"[a-z_]+", name):
        if kind is None or part not in kind.__annotations__:
            return False
        if part == "metadata":
            return True
        nested = re.search(r"SessionCreateParams\w+", str(kind.__annotations__[part]))
        kind = nested and getattr(module, nested[0])
    return True


def judge():
    # The test's clock is not the SDK's, so the age of a signature is not judged here.
    event = stripe.Webhook.construct_event(job["body"], job["header"], secret, tolerance=None)
    assert event.api_version == stripe.api_version
    assert isinstance(event.data.object, stripe.checkout.Session)
    expand = {"expand": ["payment_intent.latest_charge"]}
    session = client.checkout.sessions.retrieve(event.data.object.id, expand)
    intent = session.payment_intent
    assert isinstance(intent, stripe.PaymentIntent)
    assert isinstance(intent.latest_charge, stripe.Charge)

    refund = client.refunds.create({"payment_intent": intent.id, "amount": 250})
    assert isinstance(refund, stripe.Refund)
    listed = client.refunds.list({"payment_intent": intent.id}).auto_paging_iter()
    assert [it.id for it in listed] == [refund.id]
    for it in (session, intent, intent.latest_charge, refund, event):
        unknown = set(it.to_dict()) - set(type(it).__annotations__)
        assert not unknown, f"{type(it).__name__} has no {unknown}"

    assert [name for name in job["request"] if not is_parameter(name)] == []
    assert not is_parameter("managed_payments[enable]")
    other = client.checkout.sessions.create(job["request"])
    expired = client.checkout.sessions.expire(other.id)
    try:
        client.checkout.sessions.expire(other.id)
    except stripe.InvalidRequestError:
        return [session.payment_status, session.amount_total, refund.status, expired.status]


print(json.dumps({"sign": sign, "judge": judge}[job["task"]]()))
