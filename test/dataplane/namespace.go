//go:build lab && linux

package dataplane

import (
	"errors"
	"os"
	"runtime"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// namespace is the name of a network namespace in the lab's sandbox.
type namespace string

// outside is where the lab's clients are.
const outside namespace = "outside"

// do calls open on a thread that is in the namespace. Sockets that it makes stay there.
func (n namespace) do(open func() error) error {
	target, err := os.Open("/run/netns/" + string(n))
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }()

	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err == nil {
		defer func() { _ = home.Close() }()
		err = unix.Setns(int(target.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	openErr := open()
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
		// The thread stays locked, so that no other goroutine runs in the wrong namespace.
		return errors.Join(openErr, err)
	}
	runtime.UnlockOSThread()
	return openErr
}

// ip runs the program of that name.
func (t T) ip(input string, args ...string) {
	t.Helper()
	_, err := cluster.Output(cluster.Command("ip", args...), input)
	require.NoError(t, err)
}
