package trace

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"
)

// Watch records the writes that a cluster's client makes, by what they change.
func (r *Recorder) Watch(api *k8stesting.Fake, tracker k8stesting.ObjectTracker) {
	if r == nil {
		return
	}
	r.clusters++
	var cluster string
	if r.clusters > 1 {
		cluster = fmt.Sprintf("In cluster %d, ", r.clusters)
	}
	store := k8stesting.ObjectReaction(tracker)
	api.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if action.Matches("create", "events") {
			r.addEvent(cluster, action.(k8stesting.CreateAction).GetObject().(*v1.Event))
		}
		kind := map[string]string{"nodes": "Node", "services": "Service"}[action.GetResource().Resource]
		name := nameWrittenBy(action)
		if kind == "" || name == "" {
			return false, nil, nil
		}
		before, err := tracker.Get(action.GetResource(), action.GetNamespace(), name)
		if err != nil {
			return false, nil, nil //nolint:nilerr // The fake API server reports that.
		}
		isHandled, after, err := store(action)
		if err == nil {
			r.addKubernetesWrite(subject{cluster + kind, name}, action, before, after)
		}
		return isHandled, after, err
	})
}

// Learn tells the Recorder of a Service, whose UID the controller writes to the cloud.
func (r *Recorder) Learn(service *v1.Service) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names.learnService(service.Name, string(service.UID))
}

func nameWrittenBy(action k8stesting.Action) string {
	switch action := action.(type) {
	case k8stesting.PatchActionImpl:
		return action.Name
	case k8stesting.DeleteActionImpl:
		return action.Name
	case k8stesting.UpdateActionImpl:
		return action.Object.(metav1.Object).GetName()
	}
	return ""
}

func (r *Recorder) addEvent(cluster string, event *v1.Event) {
	// A controller that is being stopped may or may not get its last Event out.
	if strings.HasSuffix(event.Message, context.Canceled.Error()) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.historyOf(subject{cluster + event.InvolvedObject.Kind, event.InvolvedObject.Name})
	h.events = append(h.events, fmt.Sprintf("%s %s (%s) %s", event.Type, event.Reason, event.Source.Component, r.names.replace(event.Message)))
}

func (r *Recorder) addKubernetesWrite(s subject, action k8stesting.Action, before, after runtime.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if written, isObject := after.(metav1.Object); isObject {
		if r.deleted.Has(written.GetUID()) {
			return
		}
		if written.GetDeletionTimestamp() != nil && len(written.GetFinalizers()) == 0 {
			r.deleted.Insert(written.GetUID())
		}
	}
	words := []string{strings.TrimSpace(action.GetVerb() + " " + action.GetSubresource())}
	if action.GetVerb() != "delete" {
		changes := r.renderChanges(leavesOf(before), leavesOf(after))
		if len(changes) == 0 {
			return
		}
		words = append(words, changes...)
	}
	h := r.historyOf(s)
	h.kubernetes = append(h.kubernetes, &write{text: strings.Join(words, " "), isConfirmed: true})
}

func leavesOf(object runtime.Object) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		panic(err)
	}
	leaves := map[string]any{}
	flatten(leaves, "", fields)
	delete(leaves, "metadata.resourceVersion")
	// Their messages are those of the Events.
	if service, isService := object.(*v1.Service); isService {
		delete(leaves, "status.conditions")
		for _, c := range service.Status.Conditions {
			leaves[c.Type] = string(c.Status) + "/" + c.Reason
		}
	}
	return leaves
}

func (r *Recorder) renderChanges(before, after map[string]any) (changes []string) {
	short := strings.NewReplacer("metadata.labels.", "", "metadata.annotations.", "", "metadata.", "")
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if !reflect.DeepEqual(before[path], after[path]) {
			changes = append(changes, short.Replace(path)+"="+r.names.render(after[path]))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[path]; !stays {
			changes = append(changes, "-"+short.Replace(path))
		}
	}
	return changes
}
