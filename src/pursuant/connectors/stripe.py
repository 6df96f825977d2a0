"""Refunds through Stripe's own SDK. What cannot be known for certain is never called a failure."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

from pursuant.base.clock import utc_now
from pursuant.base.errors import NothingHappened, bad_input, shorten
from pursuant.base.extras import needs_extra
from pursuant.base.money import Money, minor_digits
from pursuant.connectors.provider import (
    Attempt,
    Charge,
    Event,
    ProviderError,
    Refund,
    already_made,
    minor_units,
    standing,
)

try:
    import stripe
except ImportError:
    raise bad_input("missing-extra", needs_extra("stripe", "Stripe")) from None

T = TypeVar("T")
OPERATION = "pursuant_operation"  # the metadata key that makes a refund ours
_ID = re.compile(r"[A-Za-z0-9_]{1,255}")
_KEY = re.compile(r"\b[a-z]k_(?:test|live)_\S+")  # Stripe echoes part of a wrong one
_ABOUT_REFUNDS = ("refund.", "charge.refund", "charge.dispute.")


class Stripe:
    """A `Provider`. Share it between threads.

    `pauses` are the seconds before each retry. `in_flight` is how long after an attempt began
    Stripe might still act on it: until then, finding no refund proves nothing.
    """

    def __init__(
        self,
        api_key: str,
        *,
        webhook_secret: str | None = None,
        account: str | None = None,
        base_url: str | None = None,
        timeout: float = 10,
        pauses: Sequence[float] = (0.5, 2),
        in_flight: timedelta = timedelta(hours=1),
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        if not isinstance(api_key, str) or not re.fullmatch(r"[!-~]+", api_key := api_key.strip()):
            raise bad_input("bad-secret", "the Stripe API key is empty, or has a space in it")
        self._api_key, self._webhook_secret = api_key, webhook_secret
        self._pauses, self._in_flight, self._clock = tuple(pauses), in_flight, clock
        self._client = stripe.StripeClient(
            api_key,
            stripe_account=account,
            base_addresses={"api": base_url.rstrip("/")} if base_url else None,
            http_client=stripe.RequestsClient(timeout=timeout),
            # The SDK's retries report only the last error, which hides a lost reply before it.
            max_network_retries=0,
        )

    def charge(self, id: str) -> Charge | None:
        found = self._retrieve(id)
        return _charge(found, self.refunds(id)) if found else None

    def charges(self, customer: str) -> list[Charge]:
        found = self._list(self._client.v1.charges, "customer", customer)
        return [_charge(each, self.refunds(each["id"])) for each in found]

    def refunds(self, charge: str) -> list[Refund]:
        return [_refund(each) for each in self._list(self._client.v1.refunds, "charge", charge)]

    def refund(self, charge: str, amount: Money, operation: Attempt) -> Refund:
        try:
            # Look first, always: Stripe forgets a key after a day, and would then pay it again.
            earlier = self.refunds(charge)
            if made := already_made(earlier, operation.id, amount):
                return made
            units = self._units_to_send(charge, amount)
        except ProviderError as error:
            raise NothingHappened(f"no refund was sent: {error}") from None
        made = self._send(charge, units, operation.id, _key(operation, earlier))
        if not made.stands:
            raise NothingHappened(f"Stripe could not pay {made.id}: {made.failure or made.status}")
        return made

    def find(self, charge: str, operation: Attempt) -> Refund | None:
        # The time is taken before the look: a request could land between the two.
        quiet = self._clock() >= operation.receipt.at + self._in_flight
        made = standing(self.refunds(charge), operation.id)
        if made is None and quiet:
            if self._retrieve(charge) is None:  # as with a test key, or another account's
                raise ProviderError(f'this Stripe account has no charge "{shorten(charge, 60)}"')
            raise NothingHappened("Stripe has no standing refund for this operation")
        return made

    def event(self, body: bytes, headers: Mapping[str, str]) -> Event | None:
        if not self._webhook_secret:
            raise ProviderError("Stripe webhooks need a webhook_secret")
        signature = next((v for k, v in headers.items() if k.lower() == "stripe-signature"), "")
        try:
            # Unlike verify_header, this also refuses a signature that is over five minutes old.
            event = self._client.construct_event(body, signature, self._webhook_secret).to_dict()
            if not event["type"].startswith(_ABOUT_REFUNDS):
                return None
            subject = event["data"]["object"]
            id, charge = event["id"], subject["id" if subject["object"] == "charge" else "charge"]
        except stripe.SignatureVerificationError:
            raise bad_input("bad-signature", "this webhook's signature is wrong or old") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise bad_input("bad-webhook", "this webhook is not a Stripe event") from None
        return Event(id, charge, tuple(self.refunds(charge))) if charge else None

    def _units_to_send(self, charge: str, amount: Money) -> int:
        # A request has no currency: 500 meant as cents would refund 500 of a yen charge.
        if (found := self._retrieve(charge)) is None:
            raise NothingHappened(f'Stripe has no charge "{shorten(str(charge), 60)}"')
        minor_units(amount)  # ISK is sent in hundredths, but only whole krónur can be paid
        if (currency := found["currency"].upper()) != amount.currency:
            raise NothingHappened(f"{charge} is in {currency}, not {amount.currency}")
        units = amount.amount.scaleb(_digits(currency))
        if units != int(units):
            raise NothingHappened(f"{amount} is not an amount that Stripe can pay")
        return int(units)

    def _send(self, charge: str, units: int, operation: str, key: str) -> Refund:
        """One key and one set of parameters, however often it is sent."""
        asked: Any = {"charge": charge, "amount": units, "metadata": {OPERATION: operation}}
        in_doubt = False
        for pause in (*self._pauses, None):
            try:
                made = self._client.v1.refunds.create(asked, {"idempotency_key": key})
                return _refund(made.to_dict())
            except stripe.StripeError as error:
                failure = error
            # A refusal speaks for its own request only, never for one that went before it.
            in_doubt = in_doubt or not _was_refused(failure)
            again = pause is not None and _should_retry(failure)
            if again:
                _wait(pause)
            if in_doubt and (found := standing(self.refunds(charge), operation)):
                return found
            if not again:
                break
        raise (ProviderError if in_doubt else NothingHappened)(self._explain(failure))

    def _retrieve(self, id: str) -> dict[str, Any] | None:
        if not isinstance(id, str) or not _ID.fullmatch(id):
            return None
        found = self._read(lambda: self._client.v1.charges.retrieve(id).to_dict())
        return found if found and found["id"] == id else None

    def _list(self, service: Any, by: str, id: str) -> list[dict[str, Any]]:
        """Every page. An empty filter would list the whole account."""
        if not isinstance(id, str) or not _ID.fullmatch(id):
            return []
        found: list[dict[str, Any]] = []
        query = {by: id, "limit": 100}
        while page := self._read(lambda: service.list(query).to_dict()):
            found += page["data"]
            if not page["has_more"]:
                return found
            query["starting_after"] = found[-1]["id"]
        if found:
            raise ProviderError(f"Stripe lost its place in the list for {id}")
        return []

    def _read(self, get: Callable[[], T]) -> T | None:
        """None if Stripe itself says that there is no such thing. A proxy's 404 is an error."""
        for pause in (*self._pauses, None):
            try:
                return get()
            except stripe.StripeError as error:
                if error.code == "resource_missing":
                    return None
                failure = error
            if pause is None or not _should_retry(failure):
                break
            _wait(pause)
        raise ProviderError(self._explain(failure))

    def _explain(self, error: stripe.StripeError) -> str:
        if error.http_status is None:
            return "Stripe did not answer"
        said = error.user_message if error.error else "the reply is not Stripe's"
        said = _KEY.sub("(the key)", (said or "").replace(self._api_key, "(the key)"))
        labels = [error.http_status, error.code or getattr(error.error, "type", None)]
        label = " ".join(str(each) for each in (*labels, error.request_id) if each)
        return f"Stripe answered {label}: {shorten(said, 300)}"


def _key(operation: Attempt, earlier: list[Refund]) -> str:
    """The operation's own, until a refund made under it fails: that one would be replayed."""
    lost = next((each for each in earlier if each.operation == operation.id), None)
    return f"{operation.idempotency_key}-after-{lost.id}" if lost else operation.idempotency_key


def _advice(error: stripe.StripeError) -> str | None:
    headers = {name.lower(): value for name, value in (error.headers or {}).items()}
    return headers.get("stripe-should-retry")


def _should_retry(error: stripe.StripeError) -> bool:
    if (advice := _advice(error)) in ("true", "false"):
        return advice == "true"
    status = error.http_status
    return status is None or status == 409 or status >= 500 or _is_throttled(error)


def _is_throttled(error: stripe.StripeError) -> bool:
    return isinstance(error, stripe.RateLimitError)


def _was_refused(error: stripe.StripeError) -> bool:
    """Whether Stripe itself says that it did not act on this request."""
    if error.error is None or isinstance(error, stripe.IdempotencyError):
        return False
    final = error.http_status in (400, 401, 402, 403, 404) and _advice(error) != "true"
    return final or _is_throttled(error)


def _wait(seconds: float | None) -> None:
    time.sleep((seconds or 0) * random.uniform(0.5, 1))


def _digits(currency: str) -> int:
    """Stripe's, which are not always those of ISO 4217."""
    if currency == "UGX":
        raise ProviderError("UGX is not supported: Stripe's documents disagree on its unit")
    return {"ISK": 2, "MGA": 0}.get(currency, minor_digits(currency))


def _money(units: int, currency: str) -> Money:
    return Money(Decimal(units).scaleb(-_digits(currency.upper())), currency)


def _refund(data: dict[str, Any]) -> Refund:
    return Refund(
        data["id"],
        data["charge"],
        _money(data["amount"], data["currency"]),
        data.get("status") or "pending",
        datetime.fromtimestamp(data["created"], UTC),
        (data.get("metadata") or {}).get(OPERATION),
        data.get("failure_reason"),
    )


def _charge(data: dict[str, Any], refunds: list[Refund]) -> Charge:
    collected = data["amount_captured"] if data["status"] == "succeeded" else 0
    amount, nothing = _money(collected, data["currency"]), _money(0, data["currency"]).amount
    refunded = sum((each.amount.amount for each in refunds if each.stands), nothing)
    return Charge(
        data["id"],
        amount,
        Money(refunded, amount.currency),
        Money(max(amount.amount - refunded, nothing), amount.currency),
        bool(data["disputed"]),
        datetime.fromtimestamp(data["created"], UTC),
        data.get("customer"),
        data.get("description"),
    )
