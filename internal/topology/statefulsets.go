package topology

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// StatefulSetRisk is a loss that takes ready pods of a StatefulSet, and leaves no majority of its replicas.
type StatefulSetRisk struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Hypervisor string `json:"hypervisor,omitempty"`
	// Lost is how many of the Ready pods the loss takes.
	Lost  int `json:"lost"`
	Ready int `json:"ready"`
	// Replicas is how many it should have.
	Replicas int `json:"replicas"`
	// IsAlreadyBroken is set if there is no majority even without the loss.
	IsAlreadyBroken bool   `json:"alreadyBroken"`
	Remedy          string `json:"remedy"`
}

type statefulSet struct {
	replicas, firstOrdinal int
	ready                  tally
}

type statefulSets map[types.NamespacedName]*statefulSet

func newStatefulSets(listed []*appsv1.StatefulSet) statefulSets {
	sets := statefulSets{}
	for _, s := range listed {
		set := &statefulSet{replicas: int(ptr.Deref(s.Spec.Replicas, 1))}
		if s.Spec.Ordinals != nil {
			set.firstOrdinal = int(s.Spec.Ordinals.Start)
		}
		sets[types.NamespacedName{Namespace: s.Namespace, Name: s.Name}] = set
	}
	return sets
}

// statefulSetOf returns the StatefulSet that controls a pod. It looks at the API group too, since others have a kind of that name.
func statefulSetOf(pod *v1.Pod) (types.NamespacedName, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "StatefulSet" || !strings.HasPrefix(owner.APIVersion, appsv1.GroupName+"/") {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}, true
}

// add counts a pod, if it is ready and one of the replicas that a StatefulSet should have.
func (sets statefulSets) add(pod *v1.Pod, node Node) {
	name, ok := statefulSetOf(pod)
	if !ok || !isReady(pod) {
		return
	}
	set := sets[name]
	if set == nil || set.isSurplus(strings.TrimPrefix(pod.Name, name.Name+"-")) {
		return
	}
	set.ready.add(node)
}

// isSurplus reports whether the pod with an ordinal is only waiting for its turn to be scaled away.
func (s *statefulSet) isSurplus(ordinal string) bool {
	number, err := strconv.Atoi(ordinal)
	return err == nil && (number < s.firstOrdinal || number >= s.firstOrdinal+s.replicas)
}

func (a *Assessment) addStatefulSets(sets statefulSets) {
	for name, set := range sets {
		if set.replicas < 2 {
			continue // A single replica has no majority to lose.
		}
		majority := majorityOf(set.replicas)
		isBroken := set.ready.total < majority
		if isBroken {
			a.Shortfalls = append(a.Shortfalls, Shortfall{
				Namespace: name.Namespace,
				Kind:      "StatefulSet",
				Name:      name.Name,
				Ready:     set.ready.total,
				Needed:    majority,
				Remedy:    remedyForShortfall,
			})
		}
		for d, lost := range set.ready.leavingFewerThan(majority) {
			risks := a.at(d)
			risks.StatefulSetRisks = append(risks.StatefulSetRisks, StatefulSetRisk{
				Namespace:       name.Namespace,
				Name:            name.Name,
				Hypervisor:      d.Hypervisor,
				Lost:            lost,
				Ready:           set.ready.total,
				Replicas:        set.replicas,
				IsAlreadyBroken: isBroken,
				Remedy:          set.remedy(d, lost),
			})
		}
	}
}

func (s *statefulSet) remedy(d Domain, lost int) string {
	majority := majorityOf(s.replicas)
	wouldHoldIfAllWereReady := s.replicas-lost >= majority
	switch {
	case s.ready.total < majority, wouldHoldIfAllWereReady:
		return remedyForShortfall
	case s.replicas == 2:
		return "If it needs a majority, run three replicas over three " + d.Kind() + "s"
	default:
		return "If it needs a majority, spread its pods so that no " + d.Kind() + " has half of them"
	}
}
