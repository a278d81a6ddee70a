// Package trace records what the controller does in a scenario: its writes to the
// cloud, its writes to Kubernetes, and its Events. Tests compare that with a
// golden file, so that no change of behaviour goes unseen.
//
// A trace keeps order where order matters: among the writes that concern one
// Service, Node, port or router. It leaves out what differs between two good runs:
//
//   - the order of writes for different objects, and the order of Events
//   - how often an Event, or a write that failed, was repeated
//   - writes to Kubernetes that change nothing, which come of a cache that is behind
//   - IDs and allocated addresses, which are replaced by <what they stand for>
package trace

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// Recorder holds the trace of one scenario. A nil Recorder records nothing.
type Recorder struct {
	cloud *simcloud.Cloud

	mu       sync.Mutex
	names    names
	clusters int
	// deleted are the objects that a real API server would have removed with their last finalizer.
	deleted   sets.Set[types.UID]
	subjects  map[subject]*history
	isStopped bool
}

// subject is what some writes concern, such as the Service "web".
type subject struct{ kind, name string }

type history struct {
	cloud, kubernetes []*write
	events            []string
}

type write struct {
	text        string
	isConfirmed bool
}

// New returns a Recorder for a scenario on a cloud.
func New(cloud *simcloud.Cloud) *Recorder {
	return &Recorder{cloud: cloud, deleted: sets.New[types.UID](), names: names{cloud: cloud, known: map[string]string{}}, subjects: map[subject]*history{}}
}

// Stop ends the trace. What the controller does afterwards is not recorded.
func (r *Recorder) Stop() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isStopped = true
}

func (r *Recorder) historyOf(s subject) *history {
	if r.isStopped {
		return &history{}
	}
	if r.subjects[s] == nil {
		r.subjects[s] = &history{}
	}
	return r.subjects[s]
}

// manySubjects is how many of one kind a scenario must have for their addresses to be left out.
const manySubjects = 12

// Blocks returns the trace. Subjects that went through the same share a block,
// in which NAME stands for each of them.
func (r *Recorder) Blocks() (blocks []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]int{}
	for s := range r.subjects {
		counts[s.kind]++
	}
	type block struct{ kind, text string }
	namesByBlock := map[block][]string{}
	for s, h := range r.subjects {
		ownName := regexp.MustCompile(`(default[_/-]|<Service |server |address:)` + regexp.QuoteMeta(s.name) + `([^a-z0-9-])`)
		text := ownName.ReplaceAllString(h.String(), "${1}NAME${2}")
		if counts[s.kind] > manySubjects {
			text = anyAddress.ReplaceAllString(text, "<address>")
		}
		b := block{s.kind, text}
		namesByBlock[b] = append(namesByBlock[b], s.name)
	}
	for b, names := range namesByBlock {
		slices.Sort(names)
		if len(names) > manySubjects {
			names = append(names[:3], fmt.Sprintf("and %d more", len(names)-3))
		}
		blocks = append(blocks, fmt.Sprintf("%s %s\n%s", b.kind, strings.Join(names, ", "), b.text))
	}
	return blocks
}

func (h *history) String() string {
	var lines []string
	addWrites := func(where string, writes []*write) {
		for _, w := range writes {
			line := "  " + where + " " + w.text + "\n"
			if !w.isConfirmed {
				line = "  " + where + " (failed) " + w.text + "\n"
			}
			if w.isConfirmed || !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	addWrites("cloud", h.cloud)
	addWrites("kube ", h.kubernetes)
	for _, event := range slices.Compact(slices.Sorted(slices.Values(h.events))) {
		lines = append(lines, "  event "+event+"\n")
	}
	return strings.Join(lines, "")
}

// flatten adds the leaves of decoded JSON to a map, by their paths. A list is a leaf.
func flatten(leaves map[string]any, path string, value any) {
	fields, isObject := value.(map[string]any)
	if !isObject {
		leaves[strings.TrimPrefix(path, ".")] = value
		return
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		flatten(leaves, path+"."+key, fields[key])
	}
}
