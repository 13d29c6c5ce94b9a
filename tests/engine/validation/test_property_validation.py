from support.export_cases import get_export_fit
from wavepick.engine.models.model import NO_CLASS
from wavepick.engine.validation.acceptance import AcceptanceLimits
from wavepick.engine.validation.property_validation import validate_class_property
from wavepick.engine.validation.validation_result import ValidationSample


def test_ambiguous_result_counts_as_accepted_by_each_of_its_classes():
    pairs = [("a", "a or b"), ("a", "a"), ("b", "a or b"), ("b", NO_CLASS)]
    samples = [ValidationSample(str(index), 1, *pair) for index, pair in enumerate(pairs)]
    result = validate_class_property(get_export_fit("simca"), 1, "y", samples, AcceptanceLimits())
    class_a, class_b, class_c = result.classes[:3]
    assert (class_a.sensitivity.value, class_a.specificity.value) == (100, 50)
    assert (class_b.sensitivity.value, class_b.specificity.value) == (50, 50)
    assert class_c.specificity.value == 100
    assert result.accuracy.value == 25
