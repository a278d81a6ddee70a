package cloudprovider

import (
	"errors"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

// apiServer is client-go's fake, with resourceVersions for Nodes and Services.
// Without them, a write that was planned from a stale cache would succeed.
type apiServer struct {
	*fake.Clientset

	store *versionedStore
}

func newAPIServer() *apiServer {
	client := fake.NewSimpleClientset()
	store := &versionedStore{ObjectTracker: client.Tracker()}
	client.PrependReactor("*", "nodes", k8stesting.ObjectReaction(store))
	client.PrependReactor("*", "services", k8stesting.ObjectReaction(store))
	return &apiServer{Clientset: client, store: store}
}

// Tracker gives a test the objects, past the reactors and the log of actions.
func (a *apiServer) Tracker() k8stesting.ObjectTracker { return a.store }

type versionedStore struct {
	k8stesting.ObjectTracker

	mu      sync.Mutex
	version int
}

func (s *versionedStore) Add(object runtime.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ObjectTracker.Add(s.withNextVersion(object.DeepCopyObject()))
}

// Update refuses an object of an old version. Like a real API server, it tells
// no watcher of a write that changes nothing.
func (s *versionedStore) Update(resource schema.GroupVersionResource, object runtime.Object, namespace string, _ ...metav1.UpdateOptions) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	written := object.(metav1.Object)
	stored, err := s.Get(resource, namespace, written.GetName())
	if err != nil {
		return err
	}
	version := written.GetResourceVersion()
	if version != "" && version != stored.(metav1.Object).GetResourceVersion() {
		return apierrors.NewConflict(resource.GroupResource(), written.GetName(), errors.New("the object has been modified"))
	}
	if equality.Semantic.DeepEqual(stored, object) {
		return nil
	}
	return s.ObjectTracker.Update(resource, s.withNextVersion(object), namespace)
}

// Patch is given the object with the patch applied.
func (s *versionedStore) Patch(resource schema.GroupVersionResource, object runtime.Object, namespace string, _ ...metav1.PatchOptions) error {
	return s.Update(resource, object, namespace)
}

func (s *versionedStore) withNextVersion(object runtime.Object) runtime.Object {
	s.version++
	object.(metav1.Object).SetResourceVersion(strconv.Itoa(s.version))
	return object
}
