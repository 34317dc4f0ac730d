/* A library with one function. */
static volatile long calls;

void plugged(void)
{
    calls++;
}
