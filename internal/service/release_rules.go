package service

// hasBeenOurs reports whether anything shows that we served a Service that has been released.
func (s *state) hasBeenOurs() bool {
	return s.isOurs || !s.classes.isForeign(s.service) || hasClassFinalizer(s.service) || s.release.hasFoundOurs
}

// mayRemoveFinalizer is for a Service that has nothing left in the cloud.
func (s *state) mayRemoveFinalizer() bool {
	if s.hasBeenOurs() {
		return true
	}
	// The controller of its class may use the same finalizer. But it may be ours from before
	// a restart, and must not keep the Service for ever. The framework removes it here too.
	return s.service.DeletionTimestamp != nil
}

// mayReleaseAbandoned is for a Service that was deleted after someone took its finalizer off.
func (s *state) mayReleaseAbandoned() bool {
	if s.service != nil && checkNotPaused(s.service) != nil {
		return false
	}
	if s.release != nil {
		// It asked for its load balancer to go while it still had the finalizer.
		return true
	}
	if !s.hasHadPass() || isPublished(s.service) || s.hasBeenPublished {
		// To take the finalizer off first is how a user keeps a load balancer.
		return false
	}
	// One whose address was never published is of use to nobody.
	return s.outcome == nil || s.isOutcomeUnwritten
}
