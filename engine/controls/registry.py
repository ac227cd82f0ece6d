"""Every control, by the name that users write."""

from engine.controls.arrival import Arrival
from engine.controls.base import Control
from engine.controls.completeness import Completeness
from engine.controls.milestone import Milestone
from engine.controls.ordering import Ordering
from engine.controls.reconciliation import Reconciliation
from engine.controls.schema_drift import SchemaDrift
from engine.controls.structure import Structure

CONTROLS: dict[str, type[Control]] = {
    control.type: control
    for control in (
        Arrival,
        Milestone,
        Structure,
        Ordering,
        SchemaDrift,
        Completeness,
        Reconciliation,
    )
}
