"""A scrape's samples, grouped into resources, scopes, metrics and points, and the chunk templates for them."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Rows
from pipeline.data.layout import Descriptor, Layout, MetricLayout, Resource, Scope, ScopeLayout
from receivers.prometheus.convert.chunk_template import ChunkTemplate
from receivers.prometheus.convert.columns import ValueColumn
from receivers.prometheus.convert.label_sets import LabelSet, attributes_of
from receivers.prometheus.target import Target

_Labels = TypeVar("_Labels")  # A LabelSet, or a number that stands for one.


class ResourceGroup(NamedTuple, Generic[_Labels]):
    """The samples of one job and instance. It has at least one point."""

    target_info: list[_Labels]
    scopes: list[tuple[Scope, list[tuple[Descriptor, list[_Labels]]]]]  # A metric has the labels of each point.
    first_samples: Rows  # Of each point.
    values: ValueColumn


def chunk_templates(
    groups: list[ResourceGroup[LabelSet]], target: Target, stale_samples: range, previous: Sequence[ChunkTemplate]
) -> list[ChunkTemplate]:
    """Build one template per resource. An unchanged layout is reused, which keeps its memoized results."""
    known = {template.layout.resource: template.layout for template in previous}
    templates = []
    for group in groups:
        resource = _resource(group, target)
        layout = _layout(group, resource, known.get(resource))
        templates.append(ChunkTemplate(layout, group.first_samples, group.values, stale_samples))
    return templates


def _resource(group: ResourceGroup[LabelSet], target: Target) -> Resource:
    job, instance, _ = next(labels[0] for _, metrics in group.scopes for _, labels in metrics).scope_key
    attributes = target.resource_attributes(job, instance)
    for labels in group.target_info:
        attributes |= {name: value for name, value in labels.to_dict().items() if name not in ("job", "instance")}
    return Resource(Attributes(attributes), target=target.key)


def _layout(group: ResourceGroup[LabelSet], resource: Resource, previous: Layout | None) -> Layout:
    scopes, last_labels = [], None
    for scope, metrics in group.scopes:
        layouts = []
        for descriptor, labels in metrics:
            if labels != last_labels:  # Adjacent families often have the same label sets.
                last_labels, points = labels, attributes_of(labels)
            layouts.append(MetricLayout(descriptor, points))
        scopes.append(ScopeLayout(scope, tuple(layouts)))
    layout = Layout(previous.resource if previous else resource, tuple(scopes))
    return previous if previous and previous.same_as(layout) else layout
