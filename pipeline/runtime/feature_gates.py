"""The feature gates and their defaults."""

MEMOIZE = "pipeline.remember"  # Memoize work that depends only on a batch's layout.
COUNT_RULES = "pipeline.countRules"  # Rules count their matches, and warn of near misses.
MATCH_ATTRIBUTES = "metricsgeneration.MatchAttributes"
RETRY_ON_429 = "exporter.prometheusremotewritexporter.RetryOn429"  # The Collector spells it so.

DEFAULTS = {RETRY_ON_429: True, MEMOIZE: True, COUNT_RULES: True, MATCH_ATTRIBUTES: False}
