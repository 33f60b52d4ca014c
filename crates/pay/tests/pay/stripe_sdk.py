"""Stripe's own SDK as a second opinion. Reads one job as JSON, and prints the result as JSON."""

import json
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

    # Each of our request's fields is one that the SDK knows.
    known = stripe.params.checkout.SessionCreateParams.__annotations__
    assert not [name for name in job["request"] if name.split("[")[0] not in known]
    other = client.checkout.sessions.create(job["request"])
    expired = client.checkout.sessions.expire(other.id)
    try:
        client.checkout.sessions.expire(other.id)
    except stripe.InvalidRequestError:
        return [session.payment_status, session.amount_total, refund.status, expired.status]


print(json.dumps({"sign": sign, "judge": judge}[job["task"]]()))
