"""Why an answer may lie outside the true load of the last interval. Each use is counted under its name."""

from enum import Enum


class Excuse(Enum):
    # What the scaler's specification allows, or nobody could know.
    CHANGED_UNSEEN = "load changed, or a pod ended, on a failing or silent source"
    STARTED_UNSEEN = "a pod started on a failing or silent source"
    SILENT_LEFT = "a silent source left a total beside live matches"
    CAPPED = "a total with held matches is capped at the last one that had none"
    LIVE_ALONE = "max and avg are of the live matches alone"
    LATE = "another collector's late request brought an older value"
    NEVER_HAD_ROW = "a GPU's row has been missing since the scaler started"

    # Limits of the design.
    UNHEARD_SLOW = "limit (a): a new scaler has not yet heard a slower source"
    UNHEARD_CUT_OFF = "limit (a): a new scaler has not yet heard a source that is cut off"
    FAILING_AT_START = "limit (b): a target has failed since the scaler started"
    LOOKS_GONE = "limit (c): a target that was handed over or replaced with a gap looks gone"
    GONE_HELD = "limit (c): a gone target is held in case it was handed over"
    COMMON_OUTAGE = "limit: a silent source is held longer after a common outage"
    HELD_IN_WARM_UP = "limit: a pod that is first heard in warm-up is taken for an old one, and no replacement"
    HEARD_ONCE = "limit: a source has been heard only once, so its interval is not known"
