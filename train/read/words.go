package read

// A wordCache remembers a number for each of the last few words. A column of categories repeats its words in
// no order, and this finds one with neither a full hash nor a branch that would be a guess.
type wordCache [64]struct {
	word   string
	number int32
}

// get gives a word's number, and asks find for it if need be. The word must not be empty.
func (c *wordCache) get(word string, find func() int32) int32 {
	n := len(word)
	sample := uint32(n) ^ uint32(word[0])<<8 ^ uint32(word[max(n-2, 0)])<<16 ^ uint32(word[n-1])<<24
	slot := &c[sample*0x9e3779b1>>26]
	if slot.word != word {
		slot.word, slot.number = word, find()
	}
	return slot.number
}
