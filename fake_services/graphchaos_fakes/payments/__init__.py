"""Stripe's v1 API."""

from graphchaos_fakes.payments.service import Payments

__all__ = ["Payments"]
