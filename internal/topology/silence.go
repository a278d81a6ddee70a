package topology

import (
	"slices"
	"time"
)

const (
	// The Nodes of one hypervisor fell silent together if they did so within this time of
	// the last. Kubernetes notices each by its own Lease, so they are up to 15 s apart.
	togetherWithin = time.Minute
	// Nodes elsewhere share the fault if they fell silent within this time of those.
	sameFaultWithin = 5 * time.Minute
)

// Silence is that of a Node whose kubelet has stopped reporting.
type Silence struct {
	Since time.Time
	// IsExplained is set if it says nothing about the Node's hypervisor, as when its server was stopped.
	IsExplained bool
}

// Suspect is a hypervisor that has probably failed. Nothing that a project can see proves it.
type Suspect struct {
	Hypervisor, Project string
	// Nodes are its silent Nodes, but for those whose silence is explained.
	Nodes []string
	// Since is when the last of them fell silent.
	Since time.Time
	// WholeZone names its zone if no other Node is there, so that it may be the zone that has failed.
	WholeZone string
}

// Suspects returns the hypervisors whose Nodes have all stopped reporting, at least two of them
// together, while Nodes elsewhere are well. silences has the silent Nodes, by name. The Nodes
// must be sorted, as NodesOf returns them.
func Suspects(nodes []Node, silences map[string]Silence) []Suspect {
	if len(silences) == 0 {
		return nil
	}
	nodes = where(nodes, func(n Node) bool { return !silences[n.Name].IsExplained })
	cluster := attendanceOf(nodes, silences)
	byHost := map[host][]Node{}
	byZone := map[zoneName][]Node{}
	for _, n := range nodes {
		byHost[n.host] = append(byHost[n.host], n)
		byZone[novaZoneOf(n)] = append(byZone[novaZoneOf(n)], n)
	}
	zones := map[zoneName]attendance{}
	for name, inZone := range byZone {
		zones[name] = attendanceOf(inZone, silences)
	}

	var suspects []Suspect
	for _, n := range nodes {
		onHost := byHost[n.host]
		if n.host.id == "" || n.Name != onHost[0].Name {
			continue
		}
		own := attendanceOf(onHost, silences)
		if own.reporting > 0 {
			continue
		}
		last := own.silentSince[len(own.silentSince)-1]
		if own.countSilentAround(last, togetherWithin) < 2 || !cluster.isWellApartFrom(own, last) {
			continue
		}
		suspect := Suspect{Hypervisor: n.host.id, Project: n.host.project, Nodes: names(onHost), Since: last}
		if len(byZone[novaZoneOf(n)]) <= len(onHost) {
			suspect.WholeZone = n.novaZone
		} else if !zones[novaZoneOf(n)].isWellApartFrom(own, last) {
			continue
		}
		suspects = append(suspects, suspect)
	}
	return suspects
}

type zoneName struct{ region, zone string }

func novaZoneOf(n Node) zoneName { return zoneName{n.novaRegion, n.novaZone} }

// attendance is how many of some Nodes report, and since when each of the others has not.
type attendance struct {
	reporting int
	// silentSince is sorted.
	silentSince []time.Time
}

func attendanceOf(nodes []Node, silences map[string]Silence) attendance {
	var a attendance
	for _, n := range nodes {
		if silence, isSilent := silences[n.Name]; isSilent {
			a.silentSince = append(a.silentSince, silence.Since)
		} else {
			a.reporting++
		}
	}
	slices.SortFunc(a.silentSince, time.Time.Compare)
	return a
}

func (a attendance) countSilentAround(at time.Time, margin time.Duration) int {
	first, _ := slices.BinarySearchFunc(a.silentSince, at.Add(-margin), time.Time.Compare)
	end, _ := slices.BinarySearchFunc(a.silentSince, at.Add(margin+time.Nanosecond), time.Time.Compare)
	return end - first
}

// isWellApartFrom reports whether the Nodes other than one hypervisor's are well: some report, and
// at most a third fell silent at about that time. Those that went at other times have other faults.
func (a attendance) isWellApartFrom(own attendance, at time.Time) bool {
	alsoSilent := a.countSilentAround(at, sameFaultWithin) - own.countSilentAround(at, sameFaultWithin)
	return a.reporting > 0 && 2*alsoSilent <= a.reporting
}
