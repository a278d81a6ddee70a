package routes

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	// writeBackoff is how long a write that Neutron refused is not sent again. A limit
	// would otherwise cost a write for every Node in every period.
	writeBackoff = 45 * time.Second
	// tagBackoff is longer, as a policy seldom changes and nothing waits for a tag.
	tagBackoff = time.Hour
)

// writeKey identifies a write.
type writeKey string

func routeKey(r route) writeKey  { return writeKey("route " + r.String()) }
func tagsKey(id string) writeKey { return writeKey("tags " + id) }
func pairsKey(e portEdit) writeKey {
	return writeKey(fmt.Sprint("pairs ", e.portID, e.addPairs, e.removePairs))
}

// refusals holds the errors of the writes that Neutron has lately refused. It is safe for concurrent use.
type refusals struct{ errs *cache.Expiring }

func newRefusals() refusals { return refusals{errs: cache.NewExpiring()} }

// isRefusal reports whether the same write would get the same error again.
func isRefusal(err error) bool {
	return openstack.Is(err, openstack.Rejected) || openstack.Is(err, openstack.Refused) || openstack.Is(err, openstack.OverQuota)
}

// record keeps a write's error for a time, if it is a refusal.
func (r refusals) record(key writeKey, err error, backoff time.Duration) {
	if isRefusal(err) {
		r.keep(key, err, backoff)
	}
}

// keep keeps any error of a write for a time.
func (r refusals) keep(key writeKey, err error, backoff time.Duration) { r.errs.Set(key, err, backoff) }

// recent returns the error that is kept for a write, or nil.
func (r refusals) recent(key writeKey) error {
	stored, _ := r.errs.Get(key)
	err, _ := stored.(error)
	return err
}

// untaggable returns the IDs of the ports whose tags were lately refused.
func (r refusals) untaggable(ports []*openstack.PortSettings) sets.Set[string] {
	ids := sets.New[string]()
	for _, port := range ports {
		if r.recent(tagsKey(port.ID)) != nil {
			ids.Insert(port.ID)
		}
	}
	return ids
}
