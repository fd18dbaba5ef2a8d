"""Simulated brands that were not used to choose the desk's constants."""

from benchmarks.negotiation.brands.field import FIELD_BRANDS
from benchmarks.negotiation.brands.office import OFFICE_BRANDS
from benchmarks.negotiation.brands.playbook import PLAYBOOK_BRANDS

MODEL_WRITTEN_BRANDS = PLAYBOOK_BRANDS | FIELD_BRANDS | OFFICE_BRANDS
