// Package handover keeps two leaders from writing at once, and ends the process so
// that a standby can take over without delay.
//
// The framework does neither: its controllers work on until the election gives up,
// they never hear of a shutdown, and the election would retake a released Lease. So
// every write, to the API server or the cloud, passes a Fence. That holds it back while
// the last renewal of the Lease is too old, and is closed before the Lease is let go.
package handover

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/retry"
	cloudprovider "k8s.io/cloud-provider"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/klog/v2"
)

// timeout bounds the handover. The election cannot renew through the closed fence,
// and ends the process after 10 s of that.
const timeout = 5 * time.Second

// Start puts the Fence around the process's writes. On SIGTERM or SIGINT, or once a
// Lease has changed hands, it stops all writes, ends the returned context, releases
// the Leases that the process holds, and exits. Call it before the framework runs.
// Writes to the cloud must go through the returned wrapper.
func Start(cfg *appconfig.Config) (context.Context, transport.WrapperFunc, error) {
	unfenced, err := kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(cfg.Kubeconfig), "leader-election"))
	if err != nil {
		return nil, nil, err
	}
	f := NewFence(cfg.ComponentConfig.Generic.LeaderElection.RenewDeadline.Duration)
	cfg.Kubeconfig.Wrap(f.Wrap)
	cfg.ClientBuilder = fencedClients{ControllerClientBuilder: cfg.ClientBuilder, fence: f}

	signalled, restoreSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	ctx, stopControllers := context.WithCancel(context.Background())
	go func() {
		exitCode := 0
		select {
		case <-signalled.Done():
		case <-f.lost:
			klog.ErrorS(nil, "The Lease has changed hands since this process acquired it, so its plans may be stale")
			exitCode = 1
		}
		restoreSignals() // A second signal ends the process outright.
		klog.InfoS("Stopping the controllers")
		if err := handOver(f, stopControllers, unfenced); err != nil {
			klog.ErrorS(err, "Leaving the Lease to expire")
		}
		klog.FlushAndExit(klog.ExitFlushTimeout, exitCode)
	}()
	return ctx, f.Wrap, nil
}

func handOver(f *Fence, stopControllers func(), client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// Writes are drained first. One that was abandoned could still land later.
	leases, err := f.close(ctx)
	stopControllers()
	if err != nil {
		return fmt.Errorf("waiting for writes to end: %w", err)
	}
	for name, holder := range leases {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return release(ctx, client, name, holder) })
		if err != nil {
			return err
		}
	}
	return nil
}

// release gives up a Lease, unless another process holds it by now.
func release(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, holder string) error {
	api := client.CoordinationV1().Leases(name.Namespace)
	lease, err := api.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity != holder {
		return nil
	}
	lease.Spec.HolderIdentity = new("")
	lease.Spec.LeaseDurationSeconds = new(int32(1))
	if _, err := api.Update(ctx, lease, metav1.UpdateOptions{}); err != nil {
		return err
	}
	klog.InfoS("Released the Lease", "lease", name)
	return nil
}

// fencedClients covers --use-service-account-credentials, whose clients do not
// inherit the transport of the process's own configuration.
type fencedClients struct {
	cloudprovider.ControllerClientBuilder

	fence *Fence
}

func (c fencedClients) Client(name string) (kubernetes.Interface, error) {
	cfg, err := c.Config(name)
	if err != nil {
		return nil, err
	}
	cfg.Wrap(c.fence.Wrap)
	return kubernetes.NewForConfig(cfg)
}

func (c fencedClients) ClientOrDie(name string) kubernetes.Interface {
	cfg := c.ConfigOrDie(name)
	cfg.Wrap(c.fence.Wrap)
	return kubernetes.NewForConfigOrDie(cfg)
}
