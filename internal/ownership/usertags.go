package ownership

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// WithUserTags returns a copy of an object's tags with those that its Service asks for now, and without those that it
// asked for before. Tags that others have put there stay. A tag of the kind UserTags is what tells the two apart, and
// since it is written in the same request, nothing has to be remembered.
func WithUserTags(tags, asked []string) []string {
	before := strings.Split(strings.Join(UserTags.In(tags), "."), ".")
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		isAskedFor := slices.ContainsFunc(asked, func(other string) bool { return strings.EqualFold(tag, other) })
		return isAskedFor || slices.Contains(before, digestOf(tag))
	})
	var digests []string
	for _, tag := range asked {
		digests = append(digests, digestOf(tag))
	}
	slices.Sort(digests)
	return UserTags.Set(append(tags, asked...), strings.Join(digests, "."))
}

func digestOf(tag string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(tag))) }
