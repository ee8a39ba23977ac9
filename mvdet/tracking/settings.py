from pydantic import NonNegativeFloat, PositiveFloat

from mvdet.runtime.settings import Settings


class TrackerSettings(Settings):
    max_gap: PositiveFloat = 1.5
    """Seconds for which an unseen person keeps their identity."""
    max_speed: PositiveFloat = 3
    """Metres a second."""
    appearance: NonNegativeFloat = 3
    """The weight of the clothes' colours against motion; 0 uses motion alone."""
