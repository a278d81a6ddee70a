package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// header is one that a listener can insert.
type header struct {
	name string
	// isOn is nil if the Service does not say.
	isOn *bool
}

// markedHeaders are those that can have been set by hand on a listener of ours. So a tag says that we have set one.
func markedHeaders(want model.Listener) []header {
	return []header{{"X-Forwarded-Proto", want.ForwardsProto}, {"X-Forwarded-Port", want.ForwardsPort}}
}

// wantedHeaders returns the headers that a listener should have, given those and the tags that it has, and the names of those that change.
func wantedHeaders(want model.Listener, have map[string]string, tags []string) (headers map[string]string, changed []string) {
	headers = map[string]string{}
	maps.Copy(headers, have)
	for _, h := range append([]header{{"X-Forwarded-For", &want.ForwardsFor}}, markedHeaders(want)...) {
		isOurs := h.isOn != nil || slices.Contains(tags, ownership.Header.Tag(h.name))
		isWanted := h.isOn != nil && *h.isOn
		if !isOurs || isWanted == strings.EqualFold(have[h.name], "true") {
			continue
		}
		changed = append(changed, h.name)
		delete(headers, h.name)
		if isWanted {
			headers[h.name] = "true"
		}
	}
	return headers, changed
}

// withHeaderTags returns a copy of a listener's tags, which marks the headers that the Service asks for.
func withHeaderTags(tags []string, want model.Listener) []string {
	tags = ownership.Header.Set(tags, "")
	for _, h := range markedHeaders(want) {
		if h.isOn != nil && *h.isOn {
			tags = append(tags, ownership.Header.Tag(h.name))
		}
	}
	return tags
}
