/** Returns `count` consecutive integers that start at `start`. */
export function createRange(count: number, start = 0) {
  return Array.from({ length: count }, (_, index) => start + index);
}
