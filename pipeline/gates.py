"""The feature gates that there are."""

REMEMBER = "pipeline.remember"  # Answers may be kept from one batch to the next.
MATCH_ATTRIBUTES = "metricsgeneration.MatchAttributes"

DEFAULTS = {REMEMBER: True, MATCH_ATTRIBUTES: False}
