package topology

import "maps"

// tally counts pods or endpoints: in all, and in each hypervisor and zone.
type tally struct {
	total int
	in    map[Domain]int
}

// add counts one on a Node. Where the Node's place is unknown it counts only in the total, and so outlasts every loss.
func (t *tally) add(n Node) {
	if t.in == nil {
		t.in = map[Domain]int{}
	}
	t.total++
	for _, d := range []Domain{hypervisorOf(n), zoneOf(n)} {
		if d.isKnown() {
			t.in[d]++
		}
	}
}

// leavingFewerThan returns the Domains whose loss takes something and leaves fewer than are needed, with how many each takes.
func (t *tally) leavingFewerThan(needed int) map[Domain]int {
	losses := maps.Clone(t.in)
	maps.DeleteFunc(losses, func(_ Domain, lost int) bool { return t.total-lost >= needed })
	return losses
}

// holdingAll returns the Domains whose loss leaves none.
func (t *tally) holdingAll() map[Domain]int { return t.leavingFewerThan(1) }
