"""What a viewer, or a report's reader, may see. Light enough for the API process to import."""

from propensa.privacy.inputs import mask_profile, mask_spec
from propensa.privacy.notices import mask_notice
from propensa.privacy.projection import mask_result

__all__ = ["mask_notice", "mask_profile", "mask_result", "mask_spec"]
