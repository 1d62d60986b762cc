package read

// A wordCache remembers a number for each of the last few words. A column of categories repeats its words in
// no order, and this finds one with neither a full hash nor a branch that would be a guess.
type wordCache [64]struct {
	word   string
	number int
}

// slot gives the place of a word's number, which the caller must fill unless it is known. The word must not be empty.
func (c *wordCache) slot(word string) (number *int, known bool) {
	n := len(word)
	sample := uint32(n) ^ uint32(word[0])<<8 ^ uint32(word[max(n-2, 0)])<<16 ^ uint32(word[n-1])<<24
	entry := &c[sample*0x9e3779b1>>26]
	if known = entry.word == word; !known {
		entry.word = word
	}
	return &entry.number, known
}
