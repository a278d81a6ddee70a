package cloud

import (
	"context"
	"sync"
)

// AskAll puts one question to some clouds at once, and returns the answers in their order. The first answer
// that settles it is returned alone, and ends the context of the others, so that a slow cloud costs no time.
func AskAll[T any](ctx context.Context, scopes []*Scope, ask func(context.Context, *Scope) T, settles func(T) bool) []T {
	if len(scopes) == 1 {
		return []T{ask(ctx, scopes[0])}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make([]T, len(scopes))
	var asking sync.WaitGroup
	for i, scope := range scopes {
		asking.Go(func() {
			answers[i] = ask(ctx, scope)
			if settles(answers[i]) {
				cancel()
			}
		})
	}
	asking.Wait()
	for _, answer := range answers {
		if settles(answer) {
			return []T{answer}
		}
	}
	return answers
}
